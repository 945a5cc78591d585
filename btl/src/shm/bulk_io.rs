//! Runs the bulk transfer over the FIFO, mapped memory and CMA.

use std::time::Instant;

use halyard_host::{copy, heap, huge_pages, tuning};

use super::bulk::claim::Claim;
use super::bulk::{CHUNK, Direction, EndpointId, Io, Packet, Pages};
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

    unsafe fn note_transfer(&mut self, target: EndpointId, transfer: &Transfer, is_shared: bool) -> Pages {
        let Transfer { local, remote, len, .. } = *transfer;
        // SAFETY: the caller's promise.
        let map = |link: &mut Link| unsafe { link.map(remote.address, len) };
        let is_remote_mapped = self.endpoints.link(target).and_then(map).is_some();
        let is_local_mapped = self.endpoints.home.arenas.lists(local.addr(), len);
        if is_remote_mapped && is_local_mapped {
            return Pages::Mapped;
        }
        let has_cma = self.endpoints.get(target).is_some_and(|entry| entry.pid.is_some());
        let Some(mut traffic) = self.traffic.take_if(|_| has_cma) else { return Pages::Small };
        // A request that finds no room is dropped, since another will follow.
        let ask = |block| _ = self.send(target, Packet::Promote { block });
        let is_remote_fast = is_remote_mapped || traffic.count(Some(target.peer()), remote.address, len, ask);
        let promote = |block| huge_pages::promote(block as usize);
        let is_local_fast = !is_shared || is_local_mapped || traffic.count(None, local as u64, len, promote);
        self.traffic = Some(traffic);
        if is_remote_fast && is_local_fast { Pages::Promoted(huge_pages::promotions()) } else { Pages::Small }
    }

    fn promote(&mut self, block: u64) {
        if self.traffic.is_some() {
            huge_pages::promote(block as usize);
        }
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
