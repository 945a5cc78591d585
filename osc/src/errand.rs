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
use halyard_datatype::{Buffer, Kernel, Op, Predefined};
use halyard_pml::{Envelope, Pattern, Pml, Rank, RequestId, Retention, SendOptions, Tag};
use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::accumulate::{Action, Engagement};
use crate::error::Result;
use crate::heap::PAGE;
use crate::region::{self, Region};
use crate::strides::{self, Stride};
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
const MAIL: Tag = Tag(0);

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
    /// The errand's number.
    serial: u64,
    strides: u32,
    len: u32,
    /// An [`Op`] or [`SWAP`]; in an answer, [`DONE`] or [`DECLINED`].
    kind: u8,
    basic: u8,
    fetches: u8,
}

const SWAP: u8 = 0xfd;
const DONE: u8 = 0xfe;
const DECLINED: u8 = 0xff;

impl Order<'_> {
    fn encode(&self, serial: u64) -> Message {
        let (kind, basic, values) = match self.action {
            Action::Replace => (Op::Replace as u8, 0, 1),
            Action::Combine(op, kernel) => (*op as u8, kernel.basic() as u8, 1),
            Action::Swap => (SWAP, 0, 2),
        };
        let (strides, len, fetches) = (self.strides.len() as u32, self.len as u32, self.fetches.into());
        let operand = match self.len {
            0 => &[][..],
            // SAFETY: the order's maker vouches for the operand.
            len => unsafe { std::slice::from_raw_parts(self.operand, len * values) },
        };
        [Header { serial, strides, len, kind, basic, fetches }.as_bytes(), self.strides.as_bytes(), operand]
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

/// An origin's errands to one target.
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

    fn add(&mut self, errand: Errand) {
        (self.sent, self.fetched) = (self.sent + 1, None);
        self.open_bytes += errand.message.len();
        self.open_runs += errand.runs;
        self.open.push_back(errand);
    }
}

struct Letter {
    from: usize,
    /// `None` once all of it is here.
    receive: Option<RequestId>,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Mail {
    ledgers: HashMap<usize, Ledger>,
    inbox: Vec<Letter>,
    outbox: Vec<(RequestId, Message)>,
}

impl Mail {
    /// Leaves what is still under way, which happens only if a member has failed, to end by itself.
    pub fn abandon(&mut self, pml: &mut Pml) {
        let receives =
            self.inbox.drain(..).filter_map(|it| Some((it.receive?, Box::new(it.bytes) as Box<dyn Send>)));
        for (request, bytes) in
            receives.chain(self.outbox.drain(..).map(|(id, bytes)| (id, Box::new(bytes) as _)))
        {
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
        let has_come_back = || D::with(|pml| pml.progress() | self.read_mail(pml)) && is_there();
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
            let Mail { ledgers, outbox, .. } = &mut *locked(&self.mail);
            let ledger = ledgers.entry(rank).or_default();
            let message = order.encode(ledger.sent);
            let runs = strides::count(order.strides) + (strides::len(order.strides) / PAGE) as u32;
            ledger.add(Errand { message: message.clone(), regions: regions.clone(), runs });
            self.send_letter(pml, outbox, rank, message);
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
            let awaited: Vec<_> = silent.filter(|&peer| !pml.has_failed(peer)).collect();
            awaited.iter().for_each(|&peer| pml.watch(peer));
            awaited.is_empty().then_some(())
        });
    }

    fn send_letter(
        &self,
        pml: &mut Pml,
        outbox: &mut Vec<(RequestId, Message)>,
        rank: usize,
        bytes: Message,
    ) {
        let envelope = Envelope { context: self.context, source: Rank(self.rank as u32), tag: MAIL };
        // SAFETY: the outbox keeps the bytes until the send has ended.
        let request = unsafe {
            let buffer = Buffer::bytes(bytes.as_ptr().cast_mut(), bytes.len());
            pml.send(self.targets[rank].peer, envelope, buffer, SendOptions::default())
        };
        outbox.extend(request.map(|request| (request, bytes)));
    }
}

/// The target's side.
impl<D: Driver> Window<D> {
    /// Reads the errands and answers that have come. True if there were any.
    pub fn read_mail(&self, pml: &mut Pml) -> bool {
        let pattern = Pattern::new(self.context, None, Some(MAIL));
        if !self.has_letters.load(SeqCst) && pml.probe(pattern).is_none() {
            return false;
        }
        let mail = &mut *locked(&self.mail);
        mail.outbox.retain(|&(request, _)| pml.take(request).is_none());
        while let Some((claimed, probed)) = pml.claim(pattern) {
            let mut bytes = vec![0; probed.len];
            // SAFETY: the inbox keeps the bytes until the receive has ended.
            let receive = unsafe {
                pml.receive_claimed(claimed, Buffer::bytes(bytes.as_mut_ptr(), probed.len), Retention::Dereg)
            };
            mail.inbox.push(Letter {
                from: probed.envelope.source.0 as usize,
                receive: Some(receive),
                bytes,
            });
        }
        let (mut inbox, mut held_up, mut answers) = (std::mem::take(&mut mail.inbox), Vec::new(), Vec::new());
        let letters = inbox.len();
        inbox.retain_mut(|letter| {
            let is_read =
                !held_up.contains(&letter.from) && self.read_letter(pml, mail, letter, &mut answers);
            if !is_read && !held_up.contains(&letter.from) {
                held_up.push(letter.from);
            }
            !is_read
        });
        for (rank, answer) in answers {
            self.send_letter(pml, &mut mail.outbox, rank, answer.into());
        }
        self.has_letters.store(!inbox.is_empty(), SeqCst);
        mail.inbox = inbox;
        mail.inbox.len() < letters
    }

    /// False if the letter has to wait. Only the last answer to each origin is kept, since it implies the rest.
    fn read_letter(
        &self,
        pml: &mut Pml,
        mail: &mut Mail,
        letter: &mut Letter,
        answers: &mut Vec<(usize, Vec<u8>)>,
    ) -> bool {
        if let Some(receive) = letter.receive {
            let Some(completion) = pml.take(receive) else { return false };
            letter.receive = None;
            completion.error.inspect(|_| letter.bytes.clear());
        }
        let parsed = Header::read_from_prefix(&letter.bytes).ok().filter(|_| letter.from < self.size());
        let Some((header, rest)) = parsed else { return true };
        let serial = header.serial + 1;
        if let DONE | DECLINED = header.kind {
            let ledger = mail.ledgers.entry(letter.from).or_default();
            ledger.heard = serial;
            if header.kind == DONE {
                if serial == ledger.sent && !ledger.open.is_empty() {
                    ledger.fetched = Some(rest.into());
                }
                ledger.close_below(serial);
            }
            return true;
        }
        let Some(answer) = self.run_errand(letter, header.serial) else { return false };
        answers.retain(|(rank, _)| *rank != letter.from);
        answers.push((letter.from, answer));
        true
    }

    /// Returns the answer, or `None` if the accumulate lock is taken.
    fn run_errand(&self, letter: &Letter, serial: u64) -> Option<Vec<u8>> {
        let answer = |kind, fetched: &[u8]| {
            [Header { serial, kind, ..Header::default() }.as_bytes(), fetched].concat()
        };
        let turn = self.own_word(self.layout.errand_turn(letter.from));
        let run = |order: &Order<'_>| {
            if turn.load(SeqCst) != 2 * serial || !self.allows(order) {
                return Some(answer(DECLINED, &[]));
            }
            let _hold = self.try_hold(self.rank)?;
            if turn.compare_exchange(2 * serial, 2 * serial + 1, SeqCst, SeqCst).is_err() {
                return Some(answer(DECLINED, &[]));
            }
            let kept =
                self.targets[self.rank].block_region.address as usize + self.layout.answer(letter.from);
            // SAFETY: the order is allowed, so its runs are in the window and what it fetches fits the block.
            let fetched = unsafe {
                let fetched = order.run_here();
                (kept as *mut u8).copy_from_nonoverlapping(fetched.as_ptr(), fetched.len());
                fetched
            };
            turn.store(2 * serial + 2, SeqCst);
            Some(answer(DONE, &fetched))
        };
        Order::decode(&letter.bytes, run).unwrap_or_else(|| Some(answer(DECLINED, &[])))
    }

    fn allows(&self, order: &Order<'_>) -> bool {
        let fits = |regions: &[Region]| {
            strides::runs(order.strides).all(|(at, len)| region::cover(regions, at, len as u64))
        };
        (!order.fetches || strides::len(order.strides) <= self.layout.answer_len)
            && match self.flavor {
                Flavor::Dynamic => fits(locked(&self.attachments).regions()),
                _ => fits(&self.targets[self.rank].memory),
            }
    }
}
