//! Speaking for a thread that is in a blocking call on a file.
//!
//! While the file system holds that thread it cannot answer the launcher, and would pass for computing. So a thread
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
static POST: Mutex<Post> = Mutex::new(Post { calls: Slab::new(), has_news: false, has_sentry: false });

struct Post {
    calls: Slab<FileCall>,
    /// Whether a call has begun since the last look.
    has_news: bool,
    /// It stays set if no sentry is wanted, or none could be started.
    has_sentry: bool,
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
pub(crate) struct Visit(usize);

impl Visit {
    /// For the call `name` on the file whose communicator has this `context`. The engine must not be locked.
    pub fn begin(name: CallName, context: ContextId) -> Self {
        let mut post = locked(&POST);
        let visit = Self(post.calls.insert(FileCall { name, context, awaits_lock: false }));
        let had_sentry = std::mem::replace(&mut post.has_sentry, true);
        post.has_news = true;
        drop(post);
        if !had_sentry && engine::lock().vigil.launcher.is_some() {
            // Without it, only the table is poorer.
            let _ = spawn_service("halyard-sentry", stand_guard);
        }
        visit
    }

    /// Tells whether it waits for the atomic mode's lock.
    pub fn set_awaits_lock(&self, awaits_lock: bool) {
        locked(&POST).calls[self.0].awaits_lock = awaits_lock;
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        locked(&POST).calls.remove(self.0);
    }
}

pub(super) fn file_calls() -> Vec<FileCall> {
    locked(&POST).calls.iter().map(|(_, &call)| call).collect()
}

fn stand_guard() {
    loop {
        std::thread::sleep(LOOK_INTERVAL);
        let mut post = locked(&POST);
        let (has_news, is_in_call) = (std::mem::take(&mut post.has_news), !post.calls.is_empty());
        if !has_news && !is_in_call {
            post.has_sentry = false;
            return;
        }
        drop(post);
        if is_in_call {
            engine::lock().mind_launcher();
        }
    }
}
