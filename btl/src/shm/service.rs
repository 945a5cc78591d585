//! One-sided operations at their target: what a process does for its peers' gets, puts and atomics.

use std::collections::VecDeque;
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
    let Help { job, source, destination, len, .. } = *help;
    // Trays come back at once in an exchange, if they pay here. Otherwise they last only for a get that they can hold.
    let has_tray = ports.link(port).is_some_and(|link| link.has_tray());
    let suits_trays =
        if jobs.gets_from(port) { ports.shuns_read_lines } else { has_tray && stays_cached(len) };
    let chunk_len = if suits_trays { claim::unit(len).max(TRAY as u32) } else { CHUNK };
    if help.owed_start == help.owed_end {
        // Claim only what can go at once: the origin cannot take it back if this process leaves.
        let mut share = kernel_share(len);
        let fits = |link: &mut Link| {
            share =
                if destination == 0 { link.room_for(chunk_len as usize, BURST) * chunk_len } else { share };
            share > 0
        };
        if !ports.write(port, fits)? {
            return Some(false);
        }
        let claim = &ports.get(port)?.link.as_ref()?.segment.claims[job.index as usize];
        let range = claim.take(job.generation, len, share, End::Front)?;
        (help.owed_start, help.owed_end) = (range.start, range.end);
    }
    let first = help.owed_start;
    if destination != 0 {
        let (from, to, owed) =
            (source + u64::from(first), destination + u64::from(first), help.owed_end - first);
        // SAFETY: the origin keeps its destination valid until every claimed byte is accounted for.
        if unsafe { jobs::copy(Direction::Write, port, from, to, owed as usize, ports) }.is_ok() {
            help.owed_start = help.owed_end;
            ports.notify(port, Control::Finished { job, bytes: owed, previous: 0 });
            return Some(true);
        }
        help.destination = 0;
    }
    while help.owed_start < help.owed_end {
        let (offset, bytes) = (help.owed_start, chunk_len.min(help.owed_end - help.owed_start));
        let (chunk, from) = (Control::Chunk { job, offset }, (source + u64::from(offset)) as *const u8);
        if !ports.write(port, |link| link.send_control(chunk, from, bytes as usize))? {
            break;
        }
        help.owed_start += bytes;
    }
    Some(help.owed_start != first)
}
