//! One connected peer: turns operations into work requests, and completions into events.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::sync::Arc;
use std::{io, slice};

use halyard_btl::{Atomic, Error, Fill, Outcome, Sink, Token, Transfer};
use halyard_btl::{MAX_HEADER, RemoteMemory};
use halyard_window::{Grant, Windows};
use rdma_sys::{ibv_send_flags, ibv_sge, ibv_wc, ibv_wc_flags, ibv_wc_status, ibv_wc_status_str};

use crate::counters::{Counter, Counters};
use crate::factory::Queues;
use crate::queue_pair::{Operation, Request, Target};
use crate::wire::{Content, Immediate, MAX_SEND, Work};

const NO_DATA: ibv_sge = ibv_sge { addr: 0, length: 0, lkey: 0 };
const NO_FLAGS: ibv_send_flags = ibv_send_flags(0);

/// A put, get or atomic in flight. They complete in the order of posting.
struct Pending {
    token: Token,
    /// For an atomic: the send buffer that gets the earlier value, and the caller's word for it.
    previous: Option<(u32, *mut u64)>,
}

// SAFETY: whoever starts an atomic vouches for its word on any thread.
unsafe impl Send for Pending {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goodbye {
    Unsaid,
    Posted,
    Delivered,
}

/// An error from any method means that the link is broken.
pub struct Link {
    queues: Queues,
    windows: Windows,
    pending: VecDeque<Pending>,
    goodbye: Goodbye,
    peer_left: bool,
    counters: Arc<Counters>,
}

impl Link {
    pub fn new(queues: Queues, peer_window: u32, counters: Arc<Counters>) -> Self {
        counters.add(Counter::Connections, 1);
        let windows = Windows::new(queues.window, peer_window);
        Self {
            queues,
            windows,
            pending: VecDeque::new(),
            goodbye: Goodbye::Unsaid,
            peer_left: false,
            counters,
        }
    }

    /// True once the peer's goodbye has come.
    #[inline]
    pub fn peer_left(&self) -> bool {
        self.peer_left
    }

    #[inline]
    pub fn send(&mut self, header: &[u8], len: usize, fill: Fill<'_>) -> io::Result<Outcome> {
        if !(1..=MAX_HEADER).contains(&header.len()) || len > MAX_SEND {
            return Ok(Outcome::Failed);
        }
        let Some(grant) = self.windows.message() else { return Ok(Outcome::Retry) };
        let buffer = self.queues.buffers.at(grant.slot);
        // SAFETY: the grant makes the buffer ours, and it holds the longest header and payload.
        unsafe { buffer.copy_from_nonoverlapping(header.as_ptr(), header.len()) };
        fill(buffer.wrapping_add(header.len()));
        self.counters.add(Counter::CopiedBytes, len);
        let local = self.queues.buffers.span(grant.slot, header.len() + len);
        let flags = self.inline_or_dma(&local, Counter::InlineSends, Counter::DmaSends);
        let immediate = Immediate { content: Content::Message(header.len() as u8), credits: grant.credits };
        // SAFETY: the buffer is not granted again before this request is retired.
        unsafe { self.post(grant, Work::Retire, Operation::Send(immediate), local, flags) }?;
        Ok(Outcome::Done)
    }

    /// # Safety
    /// As for [`Btl::put`](halyard_btl::Btl::put).
    pub unsafe fn put(&mut self, transfer: Transfer) -> io::Result<Outcome> {
        let Some(target) = target(transfer.remote) else { return Ok(Outcome::Failed) };
        let Some(grant) = self.windows.one_sided() else { return Ok(Outcome::Retry) };
        let local = local_end(&transfer);
        let flags = self.inline_or_dma(&local, Counter::InlineWrites, Counter::DmaWrites);
        // SAFETY: the caller keeps the memory until the completion.
        unsafe { self.post(grant, Work::OneSided, Operation::Write(target), local, flags) }?;
        self.pending.push_back(Pending { token: transfer.token, previous: None });
        Ok(Outcome::Posted)
    }

    /// # Safety
    /// As for [`Btl::get`](halyard_btl::Btl::get).
    pub unsafe fn get(&mut self, transfer: Transfer) -> io::Result<Outcome> {
        let Some(target) = target(transfer.remote) else { return Ok(Outcome::Failed) };
        let Some(grant) = self.windows.one_sided() else { return Ok(Outcome::Retry) };
        self.counters.add(Counter::Reads, 1);
        // SAFETY: the caller keeps the memory until the completion.
        unsafe { self.post(grant, Work::OneSided, Operation::Read(target), local_end(&transfer), NO_FLAGS) }?;
        self.pending.push_back(Pending { token: transfer.token, previous: None });
        Ok(Outcome::Posted)
    }

    /// # Safety
    /// As for [`Btl::atomic`](halyard_btl::Btl::atomic).
    pub unsafe fn atomic(&mut self, atomic: Atomic) -> io::Result<Outcome> {
        let aligned = target(atomic.remote).filter(|target| target.remote_addr % 8 == 0);
        let Some(target) = aligned else { return Ok(Outcome::Failed) };
        let Some(grant) = self.windows.one_sided() else { return Ok(Outcome::Retry) };
        self.counters.add(Counter::Atomics, 1);
        let local = self.queues.buffers.span(grant.slot, 8);
        // SAFETY: the buffer is not granted again before this request is retired.
        unsafe { self.post(grant, Work::OneSided, Operation::Atomic(target, atomic.op), local, NO_FLAGS) }?;
        self.pending
            .push_back(Pending { token: atomic.token, previous: Some((grant.slot, atomic.previous)) });
        Ok(Outcome::Posted)
    }

    /// The peer's device acknowledges an empty put without a receive buffer or its process's help.
    pub fn keep_alive(&mut self) -> io::Result<()> {
        self.windows.keep_alive().map_or(Ok(()), |grant| self.put_nothing(grant))
    }

    /// True once nothing sent can be lost. Until then, makes sure that a completion is on its way.
    pub fn flush(&mut self) -> io::Result<bool> {
        // A peer that took everything and left may be gone, and would acknowledge nothing more.
        if self.peer_left && self.windows.all_consumed() && self.pending.is_empty() {
            return Ok(true);
        }
        if let Some(grant) = self.windows.confirmation() {
            self.put_nothing(grant)?;
        }
        Ok(self.windows.all_completed() && self.goodbye != Goodbye::Posted)
    }

    pub fn say_goodbye(&mut self) -> io::Result<()> {
        if self.goodbye != Goodbye::Unsaid || self.peer_left {
            return Ok(());
        }
        self.goodbye = Goodbye::Posted;
        let grant = self.windows.goodbye();
        let operation = Operation::Send(Immediate { content: Content::Goodbye, credits: grant.credits });
        // SAFETY: it names no memory. The fence keeps it behind reads, which a send may overtake.
        unsafe { self.post(grant, Work::Goodbye, operation, NO_DATA, ibv_send_flags::IBV_SEND_FENCE) }
    }

    /// Acts on one completion of this link's queue pair.
    #[inline]
    pub fn complete(&mut self, work: Work, completion: &ibv_wc, sink: &mut dyn Sink) -> io::Result<()> {
        if completion.status != ibv_wc_status::IBV_WC_SUCCESS {
            return Err(failure(completion.status));
        }
        match work {
            Work::Receive(buffer) => return self.receive(buffer, completion, sink),
            Work::Retire(room) => self.windows.completed(room),
            Work::OneSided(room) => {
                self.finish_one_sided(sink);
                self.windows.completed(room);
            }
            Work::Goodbye(room) => {
                self.goodbye = Goodbye::Delivered;
                self.windows.completed(room);
            }
            Work::Ack => {
                self.windows.ack_completed();
                self.ack_if_due()?;
            }
        }
        self.counters.add(Counter::SendCompletions, 1);
        Ok(())
    }

    /// Stops all traffic. What has arrived can still be polled.
    pub fn halt(&self) {
        self.queues.pair.halt();
    }

    /// Destroys the queue pair, and only then gives the memory of unfinished operations back.
    pub fn abandon(self, cause: &Error, sink: &mut dyn Sink) {
        drop(self.queues);
        for pending in self.pending {
            sink.completed(pending.token, Err(cause.clone()));
        }
    }

    #[inline]
    fn receive(&mut self, buffer: u32, completion: &ibv_wc, sink: &mut dyn Sink) -> io::Result<()> {
        let damaged = || io::Error::other("it sent a damaged message");
        self.counters.add(Counter::ReceiveCompletions, 1);
        if completion.wc_flags & ibv_wc_flags::IBV_WC_WITH_IMM.0 == 0 {
            return Err(damaged());
        }
        // SAFETY: the flag says which arm of the union is set.
        let word = unsafe { completion.imm_data_invalidated_rkey_union.imm_data };
        let len = completion.byte_len as usize;
        let Immediate { content, credits } = Immediate::decode(word, len).ok_or_else(damaged)?;
        self.windows.credited(credits).map_err(|_| damaged())?;
        match content {
            Content::Message(header_len) => {
                // SAFETY: `decode` checked that the buffer holds this much, and the device is done with it.
                let bytes = unsafe { slice::from_raw_parts(self.queues.buffers.at(buffer), len) };
                let (header, payload) = bytes.split_at(header_len.into());
                self.counters.add(Counter::CopiedBytes, payload.len());
                sink.received(self.queues.peer, header, payload);
                self.windows.reposted();
            }
            Content::Ack => {}
            Content::Goodbye => self.peer_left = true,
        }
        // SAFETY: its request has completed, and the sink has let go of it.
        unsafe { self.queues.post_receive(buffer) }?;
        self.ack_if_due()
    }

    fn finish_one_sided(&mut self, sink: &mut dyn Sink) {
        let Pending { token, previous } = self.pending.pop_front().expect("each completion has an operation");
        if let Some((slot, word)) = previous {
            // SAFETY: the device wrote the buffer's aligned first word, and the caller keeps its own.
            unsafe { word.write_unaligned(self.queues.buffers.at(slot).cast::<u64>().read()) };
        }
        sink.completed(token, Ok(()));
    }

    #[inline]
    fn ack_if_due(&mut self) -> io::Result<()> {
        let Some(credits) = self.windows.ack() else { return Ok(()) };
        self.counters.add(Counter::Acks, 1);
        let id = Work::Ack.encode(self.queues.peer);
        let operation = Operation::Send(Immediate { content: Content::Ack, credits });
        let flags = ibv_send_flags::IBV_SEND_SIGNALED;
        // SAFETY: it names no memory, and its reserved slot is free.
        unsafe { self.queues.pair.post(Request { id, operation, local: NO_DATA, flags }) }
    }

    fn put_nothing(&mut self, grant: Grant) -> io::Result<()> {
        self.counters.add(Counter::EmptyWrites, 1);
        let nowhere = Operation::Write(Target { remote_addr: 0, rkey: 0 });
        // SAFETY: it names no memory.
        unsafe { self.post(grant, Work::Retire, nowhere, NO_DATA, NO_FLAGS) }
    }

    /// Small data rides in the work request, which saves the device a fetch across the bus.
    #[inline]
    fn inline_or_dma(&self, data: &ibv_sge, inline: Counter, dma: Counter) -> ibv_send_flags {
        let fits = data.length as usize <= self.queues.max_inline;
        self.counters.add(if fits { inline } else { dma }, 1);
        if fits { ibv_send_flags::IBV_SEND_INLINE } else { NO_FLAGS }
    }

    /// # Safety
    /// `local` is the device's until the request is retired.
    #[inline]
    unsafe fn post(
        &self,
        grant: Grant,
        work: fn(u32) -> Work,
        operation: Operation,
        local: ibv_sge,
        mut flags: ibv_send_flags,
    ) -> io::Result<()> {
        if grant.retires.is_some() {
            flags |= ibv_send_flags::IBV_SEND_SIGNALED;
        }
        let id = work(grant.retires.unwrap_or(0)).encode(self.queues.peer);
        // SAFETY: the grant stands for room in the queue, and the caller vouches for the memory.
        unsafe { self.queues.pair.post(Request { id, operation, local, flags }) }
    }
}

/// Keys come from the wire, and a device's have 32 bits.
fn target(remote: RemoteMemory) -> Option<Target> {
    Some(Target { remote_addr: remote.address, rkey: remote.key.try_into().ok()? })
}

/// The low half of a [`LocalKey`](halyard_btl::LocalKey) is the device's key.
fn local_end(transfer: &Transfer) -> ibv_sge {
    ibv_sge { addr: transfer.local as u64, length: transfer.len as u32, lkey: transfer.local_key.0 as u32 }
}

#[cold]
fn failure(status: ibv_wc_status::Type) -> io::Error {
    // SAFETY: the library answers a static string for every value.
    let name = unsafe { CStr::from_ptr(ibv_wc_status_str(status)) }.to_string_lossy();
    let meaning = match status {
        ibv_wc_status::IBV_WC_RETRY_EXC_ERR => {
            "it does not answer: its process has ended, or the network is cut"
        }
        ibv_wc_status::IBV_WC_REM_ACCESS_ERR => "it refused an access outside its registered memory",
        ibv_wc_status::IBV_WC_WR_FLUSH_ERR => {
            "this rank's device closed the connection, as it does if the network reorders packets or the \
             peer reaches outside registered memory"
        }
        _ => "the connection broke",
    };
    io::Error::other(format!("{meaning} ({name})"))
}
