//! Looking at messages before they are received, and claiming them.

use std::sync::Mutex;

use halyard_pml::{Buffer, Claimed, Pattern, Pml, RequestId, Retention};

use super::{Selector, Source};
use crate::comm::Hint;
use crate::engine::{self, Engine};
use crate::request::{Request, Status};
use crate::watch::Awaited;
use crate::{Error, Result, error, locked, recovery};

/// A message that a matched probe has claimed.
pub struct Message {
    claimed: Mutex<Option<Claimed>>,
    retention: Retention,
}

impl Selector<'_> {
    /// The status of the first message that a receive would get. Only a probe that `blocks` is sure of one.
    #[inline(always)]
    pub fn probe(self, blocks: bool) -> Result<Option<Status>> {
        let Some(pattern) = self.pattern() else { return Ok(Some(Status::FROM_NOBODY)) };
        Ok(self.look(pattern, blocks, Pml::probe)?.map(Status::from))
    }

    /// As [`probe`](Self::probe), and keeps the message from all other receives. `MPI_PROC_NULL` has none.
    pub fn claim(self, blocks: bool) -> Result<Option<(Option<Message>, Status)>> {
        let Some(pattern) = self.pattern() else { return Ok(Some((None, Status::FROM_NOBODY))) };
        let retention = self.comm.hints.retention(Hint::KeepReceiveRegistrations);
        let message = |claimed| Message { claimed: Mutex::new(Some(claimed)), retention };
        let found = self.look(pattern, blocks, Pml::claim)?;
        Ok(found.map(|(claimed, probed)| (Some(message(claimed)), probed.into())))
    }

    #[inline(always)]
    fn look<T>(
        self,
        pattern: Pattern,
        blocks: bool,
        find: impl Fn(&mut Pml, Pattern) -> Option<T>,
    ) -> Result<Option<T>> {
        let from = if let Source::Rank(rank) = self.source { Some(self.comm.peer(rank)) } else { None };
        // The error if no message can come. Until there is one, the sender is watched.
        let fault = |pml: &mut Pml| {
            if pml.is_revoked(pattern.context()) {
                return Some(recovery::revoked());
            }
            let lost = match from {
                Some(peer) => {
                    pml.watch(peer);
                    pml.has_failed(peer).then_some(peer)
                }
                None => {
                    pml.watch_anyone();
                    self.comm.unacknowledged_failure(pml)
                }
            };
            lost.map(|peer| Error::of_transfer(halyard_pml::Error::PeerFailed(peer), pml))
        };
        let has_message = |pml: &mut Pml| pml.probe(pattern).is_some();
        let mut engine = engine::lock();
        if blocks {
            let is_over =
                |Engine { pml, .. }: &mut Engine| (has_message(pml) || fault(pml).is_some()).then_some(());
            engine.wait_for(Awaited::Probe(pattern, from), is_over);
        } else if !has_message(&mut engine.pml) {
            engine.poll_for_messages();
        }
        let pml = &mut engine.pml;
        if has_message(pml) && !pml.is_revoked(pattern.context()) {
            return Ok(find(pml, pattern));
        }
        fault(pml).map_or(Ok(None), Err)
    }
}

impl Message {
    /// Receives it.
    pub fn receive(&self, buffer: Buffer) -> Result<Status> {
        let mut engine = engine::lock();
        self.begin(&mut engine, buffer).map(|id| engine.finish_transfer(id))
    }

    /// Starts receiving it.
    pub fn start_receive(&self, buffer: Buffer) -> Result<Request> {
        self.begin(&mut engine::lock(), buffer).map(Request::from)
    }

    fn begin(&self, engine: &mut Engine, buffer: Buffer) -> Result<RequestId> {
        let claimed = locked(&self.claimed).take();
        let claimed = claimed.ok_or_else(|| error!(Request, "the message was received before"))?;
        // SAFETY: the buffer's maker vouches for it, and whoever set the hint for its staying mapped.
        Ok(unsafe { engine.pml.receive_claimed(claimed, buffer, self.retention) })
    }
}
