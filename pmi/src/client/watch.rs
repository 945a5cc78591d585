//! A rank's side of [`crate::watch`].

use std::os::fd::RawFd;
use std::sync::Arc;

use super::Client;
use super::pmi1::Pmi1;
use crate::Result;
use crate::watch::{self, Bulletin, Notice};

/// The line to Halyard's own launcher. Nothing here waits for the launcher to answer.
#[derive(Clone)]
pub struct Watcher(Arc<Pmi1>);

impl Client {
    /// Tells the launcher, if it is Halyard's own, that this rank of the world `job` now reads notices.
    pub fn watcher(&self, job: u64) -> Result<Option<Watcher>> {
        let Some(launcher) = self.own_launcher.clone() else { return Ok(None) };
        launcher.connection.post(&watch::wrap(&Bulletin::Hello { job }))?;
        Ok(Some(Watcher(launcher)))
    }
}

impl Watcher {
    /// Whether the user asked for statistics.
    pub fn wants_stats(&self) -> bool {
        self.0.wants_stats
    }

    /// Becomes readable when a notice arrives.
    pub fn descriptor(&self) -> RawFd {
        self.0.connection.socket.descriptor()
    }

    /// The notices that have arrived. An error means that no more will.
    pub fn notices(&self) -> Result<Vec<Notice>> {
        Ok(self.0.connection.take_notices()?.iter().filter_map(watch::unwrap).collect())
    }

    /// Sends `bulletin`, unless another thread is waiting for the launcher. Returns whether it went.
    pub fn tell(&self, bulletin: &Bulletin) -> bool {
        self.0.connection.try_post(&watch::wrap(bulletin))
    }
}
