//! Starting a contiguous put or get.

use halyard_pml::{Pml, RequestId, Retention};

use crate::driver::Driver;
use crate::error::{Error, ErrorKind, Result};
use crate::region::{self, Region};
use crate::staging::chunks;
use crate::window::bounce::{BounceBuffer, Slots, needs_registration};
use crate::window::queues::Step;
use crate::window::{Batch, Window, locked};

/// Once a target's queue has this many steps, the origin waits for half of them.
const MAX_STEPS: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Put,
    Get,
}

/// A contiguous put or get.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub direction: Direction,
    pub rank: usize,
    /// The address in the target.
    pub remote: u64,
    pub local: *mut u8,
    pub len: usize,
}

impl Transfer {
    fn slice(self, offset: usize, len: usize) -> Self {
        Self { remote: self.remote + offset as u64, local: self.local.wrapping_add(offset), len, ..self }
    }
}

enum Posted {
    Yes,
    /// Yes, but the caller must wait for this batch before it posts more.
    QueueFull(Batch),
    /// No: the local buffer could not be registered.
    Unregistered,
}

impl<D: Driver> Window<D> {
    /// Starts a transfer, cut at the boundaries of the target's `regions`.
    ///
    /// # Safety
    /// The local bytes must stay valid until the target's queue has been waited for, even if this fails.
    pub(crate) unsafe fn post(&self, mut transfer: Transfer, regions: &[Region]) -> Result {
        while transfer.len > 0 {
            let Some(region) = region::holding(regions, transfer.remote) else {
                let message = format!("rank {} detached memory that is in use", transfer.rank);
                return Err(Error::new(ErrorKind::Range, message));
            };
            let piece = transfer.slice(0, transfer.len.min((region.end() - transfer.remote) as usize));
            // SAFETY: the caller vouches for the local bytes, and the region holds the remote ones.
            unsafe {
                match D::with(|pml| self.enqueue(pml, piece, region)) {
                    Posted::Yes => {}
                    // A failure is left for the flush to report.
                    Posted::QueueFull(batch) => _ = self.wait_batch(batch),
                    Posted::Unregistered => self.copy_through_bounce_buffer(piece, region)?,
                }
            }
            transfer = transfer.slice(piece.len, transfer.len - piece.len);
        }
        Ok(())
    }

    /// # Safety
    /// As for [`post`](Self::post), and `region` must hold the remote bytes.
    unsafe fn enqueue(&self, pml: &mut Pml, transfer: Transfer, region: &Region) -> Posted {
        let Transfer { direction, rank, local, len, .. } = transfer;
        let (peer, queues) = (self.targets[rank].peer, &mut *locked(&self.queues));
        let registers = needs_registration(pml, peer);
        let wants_slot = registers && len <= Slots::LEN;
        let slot = if wants_slot { queues.slots.take(pml) } else { None };
        // SAFETY: the caller's promise, and a slot holds `len` bytes until its step retires.
        let request = unsafe { self.start(pml, transfer, region, slot.map(|it| queues.slots.address(it))) };
        if let Some(request) = request
            && registers
            && pml.peek(request).is_some_and(|it| it.error == Some(halyard_pml::Error::Transport(peer)))
        {
            pml.release(request);
            slot.inspect(|&slot| queues.slots.give_back(slot));
            return Posted::Unregistered;
        }
        if request.is_none() && slot.is_none() {
            return Posted::Yes;
        }
        let is_out_of_slots = wants_slot && queues.slots.are_all_taken();
        let free = slot.map(|it| Step::FreeSlot(it, (direction == Direction::Get).then_some((local, len))));
        // SAFETY: the caller vouches for the local bytes.
        let queue = unsafe { queues.push(rank, request.map(Step::Request).into_iter().chain(free)) };
        let (first, steps) = (queue.retired, queue.end() - queue.retired);
        if steps >= MAX_STEPS || is_out_of_slots {
            Posted::QueueFull(Batch { rank, first, end: first + steps / 2 })
        } else {
            Posted::Yes
        }
    }

    /// Hands a transfer to the PML. With a `bounce` buffer, a put is copied there first and a get ends there.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue). The bounce buffer must hold the transfer until it has ended.
    unsafe fn start(
        &self,
        pml: &mut Pml,
        Transfer { direction, rank, remote, local, len }: Transfer,
        region: &Region,
        bounce: Option<*mut u8>,
    ) -> Option<RequestId> {
        let (peer, buffer) = (self.targets[rank].peer, bounce.unwrap_or(local));
        let remote = region.remote(pml, peer, remote);
        // SAFETY: the caller's promise.
        unsafe {
            if direction == Direction::Get {
                return pml.get(peer, buffer, len, remote, Retention::Dereg);
            }
            bounce.inspect(|bounce| bounce.copy_from_nonoverlapping(local, len));
            pml.put(peer, buffer, len, remote, Retention::Dereg)
        }
    }

    /// Does the whole transfer, one chunk at a time.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue).
    #[cold]
    unsafe fn copy_through_bounce_buffer(&self, transfer: Transfer, region: &Region) -> Result {
        let mut buffer = locked(&self.bounce);
        let bounce = buffer.address();
        for (offset, len) in chunks(transfer.len, BounceBuffer::LEN) {
            let chunk = transfer.slice(offset, len);
            // SAFETY: the caller vouches for both ends, and the bounce buffer is locked until the chunk ends.
            unsafe {
                self.wait_request(chunk.rank, D::with(|pml| self.start(pml, chunk, region, Some(bounce))))?;
                if chunk.direction == Direction::Get {
                    chunk.local.copy_from_nonoverlapping(bounce, len);
                }
            }
        }
        Ok(())
    }

    /// Adds a step that runs once all that is in flight to `rank` has completed.
    ///
    /// # Safety
    /// As for [`Queues::push`](crate::window::queues::Queues::push).
    pub(super) unsafe fn after_transfers(&self, rank: usize, step: Step) {
        D::with(|pml| {
            let queues = &mut *locked(&self.queues);
            // SAFETY: the caller's promise.
            unsafe { queues.push(rank, [step]) };
            queues.retire(rank, |request| self.test_request(pml, rank, request));
        });
    }

    /// Reads `into` from an address in a region of `rank`, and waits for it.
    pub(crate) fn read_remote(&self, rank: usize, region: Region, remote: u64, into: &mut [u8]) -> Result {
        let (local, len) = (into.as_mut_ptr(), into.len());
        let transfer = Transfer { direction: Direction::Get, rank, remote, local, len };
        // SAFETY: the slice outlives the wait.
        self.blocking(rank, || unsafe { self.post(transfer, &[region]) })
    }
}
