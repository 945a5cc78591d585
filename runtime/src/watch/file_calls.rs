//! Answering surveys for a thread that is in a blocking call on a file.
//!
//! While the file system holds that thread it cannot answer the launcher, and would seem to compute. So a thread
//! of the library answers. It exists only while the program makes such calls.

use std::sync::Mutex;
use std::time::Duration;

use halyard_host::thread::spawn_service;
use slab::Slab;

use crate::call::CallName;
use crate::{ContextId, engine, locked};

/// Between two looks for a survey. The launcher waits five times as long for an answer.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// Its holder takes no other lock.
static CALLS: Mutex<Calls> = Mutex::new(Calls { calls: Slab::new(), has_begun: false, has_thread: false });

struct Calls {
    calls: Slab<FileCall>,
    /// Whether a call has begun since the last look.
    has_begun: bool,
    /// It stays set if no thread is wanted, or none could be started.
    has_thread: bool,
}

/// A blocking call that has not returned.
#[derive(Clone, Copy)]
pub(super) struct FileCall {
    pub name: CallName,
    /// That of the file's communicator.
    pub context: ContextId,
    pub awaits_lock: bool,
}

/// Shows a call in the launcher's table until it is dropped.
pub(crate) struct BlockingFileCall(usize);

impl BlockingFileCall {
    /// For the call `name` on the file whose communicator has this `context`. The engine must not be locked.
    pub fn begin(name: CallName, context: ContextId) -> Self {
        let mut state = locked(&CALLS);
        let blocking_call = Self(state.calls.insert(FileCall { name, context, awaits_lock: false }));
        let had_thread = std::mem::replace(&mut state.has_thread, true);
        state.has_begun = true;
        drop(state);
        if !had_thread && engine::lock().watchdog.launcher.is_some() {
            // Without it, only the table is poorer.
            let _ = spawn_service("halyard-watch", answer_surveys);
        }
        blocking_call
    }

    /// Tells whether it waits for the atomic mode's lock.
    pub fn set_awaits_lock(&self, awaits_lock: bool) {
        locked(&CALLS).calls[self.0].awaits_lock = awaits_lock;
    }
}

impl Drop for BlockingFileCall {
    fn drop(&mut self) {
        locked(&CALLS).calls.remove(self.0);
    }
}

pub(super) fn all() -> Vec<FileCall> {
    locked(&CALLS).calls.iter().map(|(_, &call)| call).collect()
}

fn answer_surveys() {
    loop {
        std::thread::sleep(LOOK_INTERVAL);
        let mut state = locked(&CALLS);
        let (has_begun, is_in_call) = (std::mem::take(&mut state.has_begun), !state.calls.is_empty());
        if !has_begun && !is_in_call {
            state.has_thread = false;
            return;
        }
        drop(state);
        if is_in_call {
            engine::lock().poll_watchdog();
        }
    }
}
