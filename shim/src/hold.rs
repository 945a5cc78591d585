//! Keeps a call's objects alive while other threads may free their handles.
//!
//! A program may free a communicator, datatype or operation that another thread is blocked on. Without
//! `MPI_THREAD_MULTIPLE` that cannot happen, and a call only borrows its objects.

use std::cell::RefCell;
use std::sync::Arc;

use halyard_runtime::engine::is_threaded;

type Shared = Arc<dyn Send + Sync>;

thread_local! {
    /// The objects of this thread's calls. `None` marks where each call begins, since a callback's calls nest.
    static HELD: RefCell<Vec<Option<Shared>>> = const { RefCell::new(Vec::new()) };
}

/// Lasts as long as one call, and then drops what the call held.
pub struct CallScope(());

impl CallScope {
    /// Begins a call.
    #[inline]
    pub fn begin() -> Self {
        if is_threaded() {
            push(None);
        }
        Self(())
    }
}

impl Drop for CallScope {
    #[inline]
    fn drop(&mut self) {
        // Another thread may have opened a session meanwhile. Then this call has no mark, and nor has any outer one.
        if is_threaded() {
            drop_down_to_mark();
        }
    }
}

pub(crate) fn until_the_call_ends(object: Shared) {
    push(Some(object));
}

#[cold]
#[inline(never)]
fn push(entry: Option<Shared>) {
    with_held(|held| held.push(entry));
}

#[cold]
#[inline(never)]
fn drop_down_to_mark() {
    // Each object is dropped after the borrow of the list has ended, since its end may make calls.
    while let Some(Some(_object)) = with_held(|held| held.pop().flatten()) {}
}

/// `None` in a thread that is exiting, whose calls only borrow.
fn with_held<T>(action: impl FnOnce(&mut Vec<Option<Shared>>) -> T) -> Option<T> {
    HELD.try_with(|held| action(&mut held.borrow_mut())).ok()
}
