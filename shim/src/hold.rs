//! Keeps a call's objects alive while other threads may free their handles.
//!
//! A program may free a communicator, datatype or operation that another thread is blocked on. Without
//! `MPI_THREAD_MULTIPLE` that cannot happen, and a call only borrows its objects.

use std::cell::RefCell;
use std::sync::Arc;

use halyard_runtime::engine::is_threaded;

type Shared = Arc<dyn Send + Sync>;

thread_local! {
    /// The objects of this thread's calls. A callback's calls stack theirs on top.
    static HELD: RefCell<Vec<Shared>> = const { RefCell::new(Vec::new()) };
}

/// Lasts as long as one call, and then lets go of what the call [held](until_the_call_ends).
pub struct CallScope {
    /// How many objects the enclosing calls hold.
    outer: usize,
}

impl CallScope {
    /// Begins a call.
    #[inline(always)]
    pub fn begin() -> Self {
        Self { outer: if is_threaded() { count() } else { 0 } }
    }
}

impl Drop for CallScope {
    #[inline(always)]
    fn drop(&mut self) {
        // Another thread may have opened a session meanwhile.
        if is_threaded() {
            let_go_down_to(self.outer);
        }
    }
}

pub(crate) fn until_the_call_ends(object: Shared) {
    with_held(|held| held.push(object));
}

#[cold]
#[inline(never)]
fn count() -> usize {
    with_held(|held| held.len()).unwrap_or(0)
}

#[cold]
#[inline(never)]
fn let_go_down_to(outer: usize) {
    // Each object is dropped after the list is given back, since its end may make calls.
    while let Some(Some(_object)) = with_held(|held| if held.len() > outer { held.pop() } else { None }) {}
}

/// `None` in a thread that is exiting, whose calls only borrow.
fn with_held<T>(action: impl FnOnce(&mut Vec<Shared>) -> T) -> Option<T> {
    HELD.try_with(|held| action(&mut held.borrow_mut())).ok()
}
