//! One-sided operations at their target: what a process does for its peers' gets, puts and atomics.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use super::claim::{self, End};
use super::control::{Control, Help};
use super::jobs::{self, Jobs, kernel_share, stays_cached};
use super::kernel::Direction;
use super::link::Link;
use super::ports::{PortId, Ports};
use super::ring::Frame;
use super::trays::TRAY;
use super::{CHUNK, LargeCopy};
use crate::{PeerId, Sink, copy_piece};

/// The most chunks in one claim. A claim waits for the stores before it, which costs a trip between cores.
pub const BURST: u32 = 4;

pub struct Service {
    pub jobs: Jobs,
    /// The peers' gets that this process helps with, oldest first.
    helping: VecDeque<(PortId, Help)>,
    /// The only request for a kernel copy came in this poll.
    is_newly_asked: bool,
}

impl Service {
    pub fn new(large_copy: LargeCopy) -> Self {
        Self { jobs: Jobs::new(large_copy), helping: VecDeque::new(), is_newly_asked: false }
    }

    pub fn is_helping(&self) -> bool {
        !self.helping.is_empty()
    }

    /// Acts on a control frame about a one-sided operation.
    pub fn handle(
        &mut self,
        port: PortId,
        control: Control,
        frame: Frame,
        ports: &mut Ports,
        sink: &mut dyn Sink,
    ) {
        let len = frame.shape.len;
        match control {
            Control::Help(help) => {
                self.is_newly_asked = self.helping.is_empty() && help.destination != 0;
                self.helping.push_back((port, help));
                ports.chores = true;
            }
            Control::Write { job, address } => {
                // SAFETY: the origin of a put vouches for its destination.
                unsafe { copy_piece(frame.payload, address as *mut u8, len) };
                ports.notify(port, Control::Finished { job, bytes: len as u32, previous: 0 });
            }
            Control::Atomic { job, address, op } => {
                // SAFETY: the origin of an atomic vouches for its word.
                let previous = op.apply(unsafe { AtomicU64::from_ptr(address as *mut u64) });
                ports.notify(port, Control::Finished { job, bytes: 8, previous });
            }
            Control::Chunk { job, offset } => self.jobs.receive(job, offset, frame.payload, len, sink),
            Control::Finished { job, bytes, previous } => self.jobs.acknowledge(job, bytes, previous, sink),
            _ => {}
        }
    }

    /// Moves one share of the oldest get of each peer, so that reading and writing take turns. True if any moved.
    pub fn help(&mut self, ports: &mut Ports) -> bool {
        // When both sides receive, each does best to fill its own buffer, in its own cache. This side's get may have
        // been offered in the same poll as the peer's request, and is then posted only after it.
        if std::mem::take(&mut self.is_newly_asked) || self.jobs.owes_a_share() {
            return false;
        }
        let (mut moved, mut served) = (false, None);
        let jobs = &self.jobs;
        self.helping.retain_mut(|(port, help)| {
            if served == Some(*port) {
                return true;
            }
            let Some(helped) = help_once(*port, help, jobs, ports) else { return false };
            (moved, served) = (moved | helped, Some(*port));
            true
        });
        if moved {
            self.jobs.note_activity();
        }
        moved
    }

    pub fn stop_helping(&mut self, peer: PeerId) {
        self.helping.retain(|(port, _)| port.peer() != peer);
    }
}

/// Moves one share. False if there is no room, and `None` if there is nothing left to do.
fn help_once(port: PortId, help: &mut Help, jobs: &Jobs, ports: &mut Ports) -> Option<bool> {
    let Help { job, source, destination, len, owed_start, owed_end } = *help;
    // Trays come back at once in an exchange, if they pay here. Otherwise they last only for a get that they can hold.
    let has_tray = ports.link(port).is_some_and(|link| link.has_tray());
    let suits_trays =
        if jobs.gets_from(port) { ports.shuns_read_lines } else { has_tray && stays_cached(len) };
    let chunk_len = if suits_trays { claim::unit(len).max(TRAY as u32) } else { CHUNK };
    if owed_end != 0 {
        let burst = owed_start..owed_end.min(owed_start + BURST * chunk_len);
        help.owed_start = (!burst.is_empty()).then(|| send_chunks(port, help, burst, chunk_len, ports))??;
        return Some(help.owed_start != owed_start);
    }
    let mut share = 0;
    let fits = |link: &mut Link| {
        share = match destination {
            0 => link.room_for(chunk_len as usize, BURST) * chunk_len,
            _ => link.room_for(0, 1) * kernel_share(len),
        };
        share > 0
    };
    if !ports.write(port, fits)? {
        return Some(false);
    }
    let range =
        ports.link(port)?.segment.claims[job.index as usize].take(job.generation, len, share, End::Front)?;
    let reached = if destination == 0 {
        send_chunks(port, help, range.clone(), chunk_len, ports)?
    } else {
        let (from, to) = (source + u64::from(range.start), destination + u64::from(range.start));
        // SAFETY: the origin keeps its destination valid until every claimed byte is accounted for.
        let is_copied = unsafe { jobs::copy(Direction::Write, port, from, to, range.len(), ports) };
        help.destination = if is_copied { destination } else { 0 };
        let finished = Control::Finished { job, bytes: range.len() as u32, previous: 0 };
        if is_copied && ports.try_notify(port, finished)? { range.end } else { range.start }
    };
    if reached < range.end {
        ports.link(port)?.segment.claims[job.index as usize].give_back(job.generation, len, reached);
        ports.wake(port);
    }
    Some(reached > range.start || help.destination != destination)
}

/// Sends `range` of a get while there is room. Returns where it stopped, or `None` if the peer is lost.
fn send_chunks(
    port: PortId,
    help: &Help,
    range: Range<u32>,
    chunk_len: u32,
    ports: &mut Ports,
) -> Option<u32> {
    for offset in range.clone().step_by(chunk_len as usize) {
        let (chunk, bytes) = (Control::Chunk { job: help.job, offset }, chunk_len.min(range.end - offset));
        let from = (help.source + u64::from(offset)) as *const u8;
        if !ports.write(port, |link| link.send_control(chunk, from, bytes as usize))? {
            return Some(offset);
        }
    }
    Some(range.end)
}
