//! The RDMA operations that are in flight, in one queue for each target.
//!
//! A queue's steps are numbered from zero and retire in order. So "all so far" is a range of numbers, and a copy
//! that must follow a get is simply the next step.

use std::collections::VecDeque;

use halyard_datatype::Buffer;
use halyard_pml::RequestId;
use hashbrown::{HashMap, HashSet};

use super::bounce::Slots;
use crate::error::{Error, Result};
use crate::staging::Staging;

/// A range of the steps in one target's queue.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub(crate) rank: usize,
    pub(crate) first: u64,
    pub(crate) end: u64,
}

pub(crate) enum Step {
    /// A put or get of the PML's.
    Request(RequestId),
    /// Frees a slot. After a get, first copies this many of its bytes to the origin buffer.
    FreeSlot(usize, Option<(*mut u8, usize)>),
    /// Frees the source of the puts before it.
    Free(#[expect(dead_code, reason = "it is here to be dropped")] Staging),
    Unpack(Box<Unpack>),
}

/// Copies the wanted pieces of a staged get to the origin buffer.
pub(crate) struct Unpack {
    pub staging: Staging,
    /// The number of the first step that fills `staging`.
    pub first_step: u64,
    /// The offset and length of each piece in `staging`.
    pub pieces: Vec<(usize, usize)>,
    pub origin: Buffer,
    /// Where the first piece goes in the packed form of `origin`.
    pub offset: usize,
}

#[derive(Default)]
pub(crate) struct Queue {
    steps: VecDeque<Step>,
    /// The number of the first of `steps`.
    pub retired: u64,
    /// The number of the last step that failed, and why.
    failure: Option<(u64, Error)>,
    /// A flush has reported any failure below this number.
    pub reported_by_flush: u64,
    /// A request has reported any failure below this number.
    pub reported_by_request: u64,
}

impl Queue {
    /// The number of the next step.
    pub fn end(&self) -> u64 {
        self.retired + self.steps.len() as u64
    }

    pub fn needs_flush(&self) -> bool {
        !self.steps.is_empty() || self.result_from(self.reported_by_flush).is_err()
    }

    /// Fails if the step numbered `first`, or a later one, has failed.
    pub fn result_from(&self, first: u64) -> Result {
        self.failure.as_ref().filter(|(at, _)| *at >= first).map_or(Ok(()), |(_, error)| Err(error.clone()))
    }
}

#[derive(Default)]
pub(crate) struct Queues {
    by_rank: HashMap<usize, Queue>,
    /// The targets that may need a flush, so that flushing all does not visit every member.
    dirty: HashSet<usize>,
    pub slots: Slots,
}

impl Queues {
    pub fn get(&self, rank: usize) -> Option<&Queue> {
        self.by_rank.get(&rank)
    }

    pub fn to(&mut self, rank: usize) -> &mut Queue {
        self.by_rank.entry(rank).or_default()
    }

    pub fn dirty(&self) -> Vec<usize> {
        self.dirty.iter().copied().collect()
    }

    /// Takes the targets that need no flush off the dirty list.
    pub fn prune_dirty(&mut self) {
        self.dirty.retain(|rank| self.by_rank.get(rank).is_some_and(Queue::needs_flush));
    }

    /// # Safety
    /// What a step copies to must hold the bytes, and stay writable until the step has retired.
    pub unsafe fn push(&mut self, rank: usize, steps: impl IntoIterator<Item = Step>) -> &Queue {
        self.dirty.insert(rank);
        let queue = self.to(rank);
        queue.steps.extend(steps);
        queue
    }

    /// Retires steps up to the first request for which `test` has no result.
    pub fn retire(&mut self, rank: usize, mut test: impl FnMut(RequestId) -> Option<Result>) -> &Queue {
        let queue = self.by_rank.entry(rank).or_default();
        while let Some(step) = queue.steps.front() {
            match *step {
                Step::Request(request) => match test(request) {
                    None => break,
                    Some(Ok(())) => {}
                    Some(Err(error)) => queue.failure = Some((queue.retired, error)),
                },
                Step::FreeSlot(slot, origin) => {
                    if let Some((to, len)) = origin
                        && queue.result_from(queue.retired.saturating_sub(1)).is_ok()
                    {
                        // SAFETY: the caller of `push` vouches for the destination.
                        unsafe { to.copy_from_nonoverlapping(self.slots.address(slot), len) };
                    }
                    self.slots.give_back(slot);
                }
                Step::Unpack(ref unpack) if queue.result_from(unpack.first_step).is_ok() => {
                    let mut offset = unpack.offset;
                    for &(start, len) in &unpack.pieces {
                        // SAFETY: the caller of `push` vouches that the pieces fit both buffers.
                        unsafe { unpack.origin.unpack(offset, unpack.staging.as_ptr().add(start), len) };
                        offset += len;
                    }
                }
                Step::Unpack(_) | Step::Free(_) => {}
            }
            queue.steps.pop_front();
            queue.retired += 1;
        }
        queue
    }
}
