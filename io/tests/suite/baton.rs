//! Hands one value at a time to another thread. A standard channel yields before it sleeps, which on a busy
//! machine costs a time slice each time.

use std::sync::{Arc, Condvar, Mutex};

struct Slot<T> {
    /// The value, and whether the giver is gone.
    state: Mutex<(Option<T>, bool)>,
    changed: Condvar,
}

pub struct Giver<T>(Arc<Slot<T>>);

pub struct Taker<T>(Arc<Slot<T>>);

pub fn baton<T>() -> (Giver<T>, Taker<T>) {
    let slot = Arc::new(Slot { state: Mutex::new((None, false)), changed: Condvar::new() });
    (Giver(slot.clone()), Taker(slot))
}

impl<T> Giver<T> {
    pub fn give(&self, value: T) {
        self.0.state.lock().unwrap().0 = Some(value);
        self.0.changed.notify_one();
    }
}

impl<T> Drop for Giver<T> {
    fn drop(&mut self) {
        self.0.state.lock().unwrap().1 = true;
        self.0.changed.notify_one();
    }
}

impl<T> Taker<T> {
    /// `None` once the giver is gone.
    pub fn take(&self) -> Option<T> {
        let state = self.0.state.lock().unwrap();
        self.0.changed.wait_while(state, |(value, is_gone)| value.is_none() && !*is_gone).unwrap().0.take()
    }
}
