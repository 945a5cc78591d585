//! Runs the bulk transfer over the FIFO, mapped memory and CMA.

use std::time::Instant;

use halyard_host::{copy, heap, tuning};

use super::bulk::claim::Claim;
use super::bulk::{CHUNK, Direction, EndpointId, Io, Packet};
use super::cma::{self, Refusal};
use super::fifo::bounce::BOUNCE_LEN;
use super::fifo::control::Control;
use super::fifo::link::{Link, Payload};
use super::fifo::sender::Sender;
use super::progress_thread::UNATTENDED_KEY;
use crate::{Outcome, RemoteMemory, Transfer};

impl Io for Sender {
    unsafe fn send_with(&mut self, to: EndpointId, packet: Packet, payload: u64, len: u32) -> Outcome {
        // SAFETY: the caller's promise.
        let payload = unsafe { Payload::at(payload as *const u8, len as usize) };
        self.write(to, |link| link.send_control(Control::Bulk(packet), payload))
    }

    fn send_eventually(&mut self, to: EndpointId, packet: Packet) {
        self.send_or_queue(to, Control::Bulk(packet));
    }

    fn room(&mut self, to: EndpointId, len: u32, most: u32) -> Option<u32> {
        let mut count = 0;
        let outcome = self.write(to, |link| {
            count = link.room_for(len as usize, most);
            count > 0
        });
        (outcome != Outcome::Failed).then_some(count)
    }

    fn chunk_len(&mut self, to: EndpointId, len: u32, is_exchange: bool) -> u32 {
        // An exchange sends each bounce buffer straight back, and a get in one direction does not. That one takes them
        // only if the program's send and receive buffers both fit a core's cache.
        let bounces = if is_exchange {
            self.endpoints.tuning.bounce_large
        } else {
            self.endpoints.link(to).is_some_and(|link| link.has_bounce_buffer())
                && len as usize <= tuning::core_cache() / 2
        };
        if bounces { BOUNCE_LEN as u32 } else { CHUNK }
    }

    unsafe fn copy(&mut self, way: Direction, peer: EndpointId, local: u64, remote: u64, len: usize) -> bool {
        let Some(entry) = self.endpoints.get(peer) else { return false };
        // SAFETY: the caller's promise.
        if let Some(mapped) = entry.link.as_mut().and_then(|link| unsafe { link.map(remote, len) }) {
            match way {
                // SAFETY: likewise, and the link keeps the mapping.
                Direction::Read => unsafe { copy::shared(mapped, local as _, len) },
                // SAFETY: likewise.
                Direction::Write => unsafe { heap::write_mapped(local as _, mapped, len) },
            }
            return true;
        }
        let Some(pid) = entry.pid else { return false };
        // SAFETY: the caller's promise.
        let result = unsafe { cma::copy(way, pid, local, remote, len) };
        if result == Err(Refusal::AllCopies) {
            entry.pid = None;
            self.endpoints.check(peer.peer());
        }
        result.is_ok()
    }

    unsafe fn is_mapped(&mut self, target: EndpointId, get: &Transfer) -> bool {
        // SAFETY: the caller's promise.
        let map = |link: &mut Link| unsafe { link.map(get.remote.address, get.len) };
        self.endpoints.home.arenas.lists(get.local.addr(), get.len)
            && self.endpoints.link(target).and_then(map).is_some()
    }

    fn own_claim(&self, index: u32) -> &Claim {
        &self.endpoints.home.claims[index as usize]
    }

    fn claim_of(&mut self, origin: EndpointId, index: u32) -> Option<&Claim> {
        Some(&self.endpoints.link(origin)?.segment.claims[index as usize])
    }

    fn server(&mut self, target: EndpointId, region: RemoteMemory) -> EndpointId {
        let link = self.endpoints.link(target).filter(|_| region.key == UNATTENDED_KEY);
        let Some(segment) = link.map(|link| link.segment.progress_thread) else { return target };
        self.endpoints.add(target.progress_thread(), segment);
        target.progress_thread()
    }

    fn wake(&mut self, peer: EndpointId) {
        self.endpoints.wake(peer);
    }

    fn now(&self) -> Instant {
        Instant::now()
    }
}
