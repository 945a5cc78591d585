//! Errands: work that a target does for an origin, if it happens to be in MPI.
//!
//! From afar an accumulate takes four round trips, a put with gaps a transfer for each run, and a small put
//! to a neighbour a system call. As an errand each is one message. But the target may be computing, so an
//! origin that hears nothing takes its errands back and does them itself. A word in the target's block
//! decides who does errand `n`:
//!
//! | Value | Meaning |
//! |---|---|
//! | `2n` | Nobody has begun it |
//! | `2n + 1` | The target is at it |
//! | More | It is done, or taken back |

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use halyard_btl::AtomicOp;
use halyard_datatype::strides::{self, Stride};
use halyard_datatype::{Buffer, Kernel, Op, Predefined};
use halyard_pml::{ContextId, Envelope, Pml, Rank, RequestId, SendOptions, Tag};
use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::accumulate::{Action, Engagement};
use crate::error::Result;
use crate::memory::PAGE;
use crate::region::{self, Region};
use crate::traffic::Direction;
use crate::{Driver, Flavor, Window, locked};

/// The operand of one errand, small enough to be sent eagerly.
pub(crate) const ERRAND_LEN: usize = 48 << 10;
/// The bytes of errands that all origins together may leave with a target. One that is over its share waits.
const MAX_OPEN: usize = 4 << 20;
/// How long an origin waits for a word from the target before it takes its errands back.
const PATIENCE: Duration = Duration::from_millis(1);
/// The same for a neighbour, whose memory the kernel copies at once.
const NEIGHBOURLY_PATIENCE: Duration = Duration::from_micros(8);
/// It waits this much longer for each run or page that it would have to transfer: about what that costs.
const PATIENCE_PER_RUN: Duration = Duration::from_micros(2);
/// The context of every window's errands and answers. No communicator has it.
pub(crate) const ACTIVE_MESSAGES: ContextId = ContextId(u64::MAX);

/// Shared by the ledger and the outbox. A vector, so that it need not be copied to be shared.
type Message = Arc<Vec<u8>>;

/// One piece of an operation.
pub(crate) struct Order<'a> {
    pub action: &'a Action,
    pub strides: &'a [Stride],
    pub operand: *const u8,
    /// How many bytes change.
    pub len: usize,
    pub fetches: bool,
}

/// Starts every message. An errand's strides and operand follow it, or what an errand fetched.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
struct Header {
    window: ContextId,
    /// The errand's number.
    serial: u64,
    strides: u16,
    len: u16,
    /// An [`Op`] or [`SWAP`]; in an answer, [`DONE`] or [`DECLINED`].
    kind: u8,
    basic: u8,
    fetches: u8,
}

const _: () = assert!(ERRAND_LEN <= u16::MAX as usize);

/// The context of the window that `message` is for.
pub(crate) fn addressee(message: &[u8]) -> Option<ContextId> {
    Header::read_from_prefix(message).ok().map(|(header, _)| header.window)
}

/// What became of a message.
pub(crate) enum Reading {
    Done,
    /// It is an errand, and this is for [`Window::answer`].
    Answered(Vec<u8>),
    /// It has to wait for the accumulate lock.
    Postponed,
}

const SWAP: u8 = 0xfd;
const DONE: u8 = 0xfe;
const DECLINED: u8 = 0xff;

impl Order<'_> {
    fn encode(&self, window: ContextId, serial: u64) -> Message {
        let (kind, basic, values) = match self.action {
            Action::Replace => (Op::Replace as u8, 0, 1),
            Action::Combine(op, kernel) => (*op as u8, kernel.basic() as u8, 1),
            Action::Swap => (SWAP, 0, 2),
        };
        let (strides, len, fetches) = (self.strides.len() as u16, self.len as u16, self.fetches.into());
        let operand = match self.len {
            0 => &[][..],
            // SAFETY: the order's maker vouches for the operand.
            len => unsafe { std::slice::from_raw_parts(self.operand, len * values) },
        };
        [
            Header { window, serial, strides, len, kind, basic, fetches }.as_bytes(),
            self.strides.as_bytes(),
            operand,
        ]
        .concat()
        .into()
    }

    /// Calls `work` with the order in `message`, unless that is malformed.
    fn decode<T>(message: &[u8], work: impl FnOnce(&Order<'_>) -> T) -> Option<T> {
        let (header, rest) = Header::read_from_prefix(message).ok()?;
        let (strides, operand) =
            <[Stride]>::ref_from_prefix_with_elems(rest, header.strides as usize).ok()?;
        let (action, values) = match Op::ALL.get(usize::from(header.kind)) {
            None => (Action::Swap, 2),
            Some(Op::Replace) => (Action::Replace, 1),
            Some(&op) => {
                let basic = *Predefined::ALL.get(usize::from(header.basic))?;
                (Action::Combine(op, Kernel::find(op, &basic.into())?), 1)
            }
        };
        let (len, fetches) = (header.len as usize, header.fetches != 0);
        (operand.len() == len * values && len <= strides::len(strides))
            .then(|| work(&Order { action: &action, strides, operand: operand.as_ptr(), len, fetches }))
    }

    /// Does it to this process's memory, and returns what it fetches.
    ///
    /// # Safety
    /// The runs must be writable.
    unsafe fn run_here(&self) -> Vec<u8> {
        let runs = strides::runs(self.strides).map(|(at, len)| (at as *mut u8, len));
        let len = strides::len(self.strides);
        // SAFETY: the caller vouches for the runs. `data` and the operand hold as much as is taken from them.
        unsafe {
            let gather = || {
                let mut data = Vec::with_capacity(len);
                runs.clone()
                    .for_each(|(at, len)| data.extend_from_slice(std::slice::from_raw_parts(at, len)));
                data
            };
            let scatter = |from: *const u8| {
                runs.clone().fold(from, |from, (at, len)| {
                    at.copy_from_nonoverlapping(from, len);
                    from.add(len)
                })
            };
            let fetched = if self.fetches { gather() } else { Vec::new() };
            match runs.clone().next() {
                _ if self.len == 0 => {}
                Some((at, run)) if run == len => {
                    self.action.apply(self.operand, &Buffer::bytes(at, len), self.len)
                }
                _ if matches!(self.action, Action::Replace) && self.len == len => _ = scatter(self.operand),
                _ => {
                    let mut data = gather();
                    self.action.apply(self.operand, &Buffer::bytes(data.as_mut_ptr(), len), self.len);
                    scatter(data.as_ptr());
                }
            }
            fetched
        }
    }
}

#[derive(Clone)]
struct Errand {
    message: Message,
    regions: Arc<[Region]>,
    runs: u32,
}

/// An origin's errands to one target, and all that is being sent to that member.
#[derive(Default)]
struct Ledger {
    sent: u64,
    /// How many the target has said that it has seen.
    heard: u64,
    /// The target counts as away until it has seen this many.
    taken_back: u64,
    /// The last ones sent, which are not known to be done.
    open: VecDeque<Errand>,
    open_bytes: usize,
    open_runs: u32,
    /// What the last one fetched.
    fetched: Option<Vec<u8>>,
    /// The sends that are not known to have ended.
    outbox: VecDeque<(RequestId, Message)>,
}

impl Ledger {
    fn first_open(&self) -> u64 {
        self.sent - self.open.len() as u64
    }

    fn close_below(&mut self, serial: u64) {
        while self.first_open() < serial
            && let Some(errand) = self.open.pop_front()
        {
            self.open_bytes -= errand.message.len();
            self.open_runs -= errand.runs;
        }
    }

    fn reap_sends(&mut self, pml: &mut Pml) {
        while self.outbox.front().is_some_and(|&(request, _)| pml.take(request).is_some()) {
            self.outbox.pop_front();
        }
    }

    fn add(&mut self, errand: Errand) {
        (self.sent, self.fetched) = (self.sent + 1, None);
        self.open_bytes += errand.message.len();
        self.open_runs += errand.runs;
        self.open.push_back(errand);
    }
}

#[derive(Default)]
pub(crate) struct Mail {
    ledgers: HashMap<usize, Ledger>,
}

impl Mail {
    /// Leaves what is still under way, which happens only if a member has failed, to end by itself.
    pub fn abandon(&mut self, pml: &mut Pml) {
        for (request, bytes) in self.ledgers.values_mut().flat_map(|ledger| ledger.outbox.drain(..)) {
            if pml.take(request).is_none() {
                pml.release(request);
                std::mem::forget(bytes);
            }
        }
    }
}

/// The origin's side.
impl<D: Driver> Window<D> {
    /// Whether `rank` shares memory with this member.
    pub(crate) fn is_near(&self, rank: usize) -> bool {
        self.targets[rank].block.is_some()
    }

    /// Whether `rank` seems to be in MPI.
    pub(crate) fn takes_errands(&self, rank: usize) -> bool {
        let is_there = || locked(&self.mail).ledgers.get(&rank).is_none_or(|it| it.heard >= it.taken_back);
        let has_come_back = || D::progress() && is_there();
        self.has_errands && (is_there() || has_come_back())
    }

    /// Sends an errand. If it fetches, waits for it and returns the bytes.
    pub(crate) fn delegate(
        &self,
        to: &Engagement<'_, D>,
        regions: &Arc<[Region]>,
        order: &Order<'_>,
    ) -> Result<Vec<u8>> {
        let rank = to.rank;
        let is_full = D::with(|pml| {
            let mut mail = locked(&self.mail);
            let ledger = mail.ledgers.entry(rank).or_default();
            let message = order.encode(self.context, ledger.sent);
            let runs = strides::count(order.strides) + (strides::len(order.strides) / PAGE) as u32;
            ledger.add(Errand { message: message.clone(), regions: regions.clone(), runs });
            self.send_message(pml, ledger, rank, message);
            ledger.open_bytes > MAX_OPEN / self.size()
        });
        if order.fetches || is_full {
            self.settle(to)?;
        }
        if !order.fetches {
            return Ok(Vec::new());
        }
        if let Some(fetched) = self.ledger(rank, |ledger| ledger.fetched.take()) {
            return Ok(fetched);
        }
        // The target has done it, but left MPI before its answer did.
        let mut fetched = vec![0; strides::len(order.strides)];
        self.move_block(
            Direction::Get,
            rank,
            self.layout.answer(self.rank),
            fetched.as_mut_ptr(),
            fetched.len(),
        )?;
        Ok(fetched)
    }

    fn ledger<T>(&self, rank: usize, work: impl FnOnce(&mut Ledger) -> T) -> T {
        work(locked(&self.mail).ledgers.entry(rank).or_default())
    }

    /// The targets with errands that are not known to be done.
    pub(crate) fn debtors(&self) -> Vec<usize> {
        locked(&self.mail)
            .ledgers
            .iter()
            .filter(|(_, it)| !it.open.is_empty())
            .map(|(&rank, _)| rank)
            .collect()
    }

    pub(crate) fn has_open_errands(&self, rank: usize) -> bool {
        locked(&self.mail).ledgers.get(&rank).is_some_and(|ledger| !ledger.open.is_empty())
    }

    /// Sees to it that every errand to a target is done.
    pub(crate) fn settle(&self, with: &Engagement<'_, D>) -> Result {
        let (rank, mut last) = (with.rank, None);
        let patience = if self.is_near(rank) { NEIGHBOURLY_PATIENCE } else { PATIENCE };
        let open = |it: &mut Ledger| (!it.open.is_empty()).then(|| (it.first_open(), it.open_runs));
        while let Some((first, runs)) = self.ledger(rank, open) {
            let now = Instant::now();
            let since = last.filter(|&(known, _)| known == first).map_or(now, |(_, since)| since);
            last = Some((first, since));
            if now - since < patience + PATIENCE_PER_RUN * runs {
                D::poll();
                continue;
            }
            last = None;
            self.take_back(rank).inspect_err(|_| self.ledger(rank, |ledger| ledger.close_below(u64::MAX)))?;
        }
        Ok(())
    }

    fn take_back(&self, rank: usize) -> Result {
        self.is_lost(rank);
        self.require_alive(rank)?;
        let (first, sent, open) = self.ledger(rank, |it| (it.first_open(), it.sent, it.open.clone()));
        // Another thread may just have read the last answer, and what that fetched must be kept.
        if open.is_empty() {
            return Ok(());
        }
        let take = AtomicOp::CompareSwap { expected: 2 * first, new: 2 * sent };
        let found = self.apply(rank, self.layout.errand_turn(self.rank), take)?;
        if found != 2 * first {
            self.ledger(rank, |ledger| ledger.close_below(found / 2));
            return Ok(());
        }
        let mut fetched = Vec::new();
        self.atomically(rank, || {
            for Errand { message, regions, .. } in &open {
                let done = Order::decode(message, |order| self.carry_out(rank, regions, order));
                fetched = done.expect("an origin can read its own errands")?;
            }
            Ok(())
        })?;
        self.ledger(rank, |ledger| {
            ledger.close_below(sent);
            (ledger.taken_back, ledger.fetched) = (sent, Some(fetched));
        });
        Ok(())
    }

    /// Waits until the targets have seen even the errands that were taken back, so that none is left over.
    pub(crate) fn await_all_answers(&self) {
        D::wait(|pml| {
            let mail = locked(&self.mail);
            let silent = mail
                .ledgers
                .iter()
                .filter(|(_, it)| it.heard < it.sent)
                .map(|(&rank, _)| self.targets[rank].peer);
            let awaited: Vec<_> = silent.collect();
            awaited.iter().for_each(|&peer| pml.watch(peer));
            // After a failure the others may have closed the window without waiting for this member.
            let is_broken = || self.targets.iter().any(|target| pml.has_failed(target.peer));
            (awaited.is_empty() || (!pml.failures().is_empty() && is_broken())).then_some(())
        });
    }

    fn send_message(&self, pml: &mut Pml, ledger: &mut Ledger, rank: usize, bytes: Message) {
        let envelope = Envelope { context: ACTIVE_MESSAGES, source: Rank(self.rank as u32), tag: Tag(0) };
        // SAFETY: the outbox keeps the bytes until the send has ended.
        let request = unsafe {
            let buffer = Buffer::bytes(bytes.as_ptr().cast_mut(), bytes.len());
            pml.send(self.targets[rank].peer, envelope, buffer, SendOptions::default())
        };
        ledger.outbox.extend(request.map(|request| (request, bytes)));
        ledger.reap_sends(pml);
    }
}

/// The target's side.
impl<D: Driver> Window<D> {
    /// Reads an errand or an answer of the member `from`.
    pub(crate) fn read_message(&self, pml: &mut Pml, from: usize, message: &[u8]) -> Reading {
        let parsed = Header::read_from_prefix(message).ok().filter(|_| from < self.size());
        let Some((header, rest)) = parsed else { return Reading::Done };
        if !matches!(header.kind, DONE | DECLINED) {
            return self
                .run_errand(from, message, header.serial)
                .map_or(Reading::Postponed, Reading::Answered);
        }
        self.ledger(from, |ledger| {
            ledger.heard = header.serial + 1;
            ledger.reap_sends(pml);
            if header.kind == DONE {
                if ledger.heard == ledger.sent && !ledger.open.is_empty() {
                    ledger.fetched = Some(rest.into());
                }
                ledger.close_below(ledger.heard);
            }
        });
        Reading::Done
    }

    pub(crate) fn answer(&self, pml: &mut Pml, rank: usize, answer: Vec<u8>) {
        self.ledger(rank, |ledger| self.send_message(pml, ledger, rank, answer.into()));
    }

    /// Returns the answer, or `None` if the accumulate lock is taken.
    fn run_errand(&self, from: usize, message: &[u8], serial: u64) -> Option<Vec<u8>> {
        let answer = |kind, fetched: &[u8]| {
            [Header { window: self.context, serial, kind, ..Header::default() }.as_bytes(), fetched].concat()
        };
        let turn = self.own_word(self.layout.errand_turn(from));
        let run = |order: &Order<'_>| {
            if turn.load(SeqCst) != 2 * serial || !self.allows(order) {
                return Some(answer(DECLINED, &[]));
            }
            let _hold = self.seize(self.rank)?;
            if turn.compare_exchange(2 * serial, 2 * serial + 1, SeqCst, SeqCst).is_err() {
                return Some(answer(DECLINED, &[]));
            }
            let kept = self.targets[self.rank].block_region.address as usize + self.layout.answer(from);
            // SAFETY: the order is allowed, so its runs are in the window and what it fetches fits the block.
            let fetched = unsafe {
                let fetched = order.run_here();
                (kept as *mut u8).copy_from_nonoverlapping(fetched.as_ptr(), fetched.len());
                fetched
            };
            turn.store(2 * serial + 2, SeqCst);
            Some(answer(DONE, &fetched))
        };
        Order::decode(message, run).unwrap_or_else(|| Some(answer(DECLINED, &[])))
    }

    fn allows(&self, order: &Order<'_>) -> bool {
        let attachments = (self.flavor == Flavor::Dynamic).then(|| locked(&self.attachments));
        let holding = |address| match &attachments {
            Some(attachments) => attachments.table.holding(address),
            None => region::holding(&self.targets[self.rank].memory, address),
        };
        (!order.fetches || strides::len(order.strides) <= self.layout.answer_len)
            && strides::runs(order.strides).all(|(at, len)| region::cover(holding, at, len))
    }
}
