//! One established connection: the frames that this side starts, and what it does with the peer's.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;

use zerocopy::IntoBytes;

use super::burst::Run;
use super::frame::{Frame, MAX_DATA, MAX_FRAME};
use super::outbox::{BUFFER_LEN, COPY_LIMIT, Outbox, Pool};
use super::regions::Regions;
use super::socket::Socket;
use crate::{Access, Atomic, Error, Fill, Outcome, PeerId, Sink, Token, Transfer};

/// The most puts, gets and atomics that may await their replies.
const MAX_REQUESTS: usize = 256;
/// Data of this size is worth a system call of its own to move it without a copy.
const LARGE: usize = 32 << 10;
/// The most reads in a row from one socket, so that the others get their turn.
const MAX_READS: usize = 8;
/// The most bytes of sends between two reads, which bounds what a peer gets after it asks for a pause.
const MAX_SENT_UNREAD: usize = 4 << 20;

/// An operation of this side, and where its reply's data goes.
struct Request {
    token: Token,
    place: *mut u8,
    len: usize,
}

/// The data behind the last frame that has yet to arrive.
struct Inflow {
    place: *mut u8,
    left: usize,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Put {
        region: u64,
    },
    /// Read and thrown away.
    RefusedPut,
    Reply,
}

/// What a link needs of the rest of the module while it reads.
pub struct Surroundings<'a> {
    pub pool: &'a mut Pool,
    pub regions: &'a Regions,
    pub sink: &'a mut dyn Sink,
}

/// A connection to one peer.
pub struct Link {
    pub socket: Socket,
    pub outbox: Outbox,
    pub run: Run,
    /// The outbox waits for the end of a burst.
    pub is_held: bool,
    /// The outbox waits for room in the socket.
    pub is_blocked: bool,
    /// Why writing failed. The link lives on until all that the peer sent is read.
    pub write_error: Option<io::Error>,
    pub said_goodbye: bool,
    pub heard_goodbye: bool,
    said_pause: bool,
    heard_pause: bool,
    sent_since_read: usize,
    peer: PeerId,
    address: Option<SocketAddr>,
    requests: VecDeque<Request>,
    incoming: Vec<u8>,
    parsed: usize,
    inflow: Option<Inflow>,
    last_was_large: bool,
}

// SAFETY: the pointers name memory that callers of the module have vouched for on any thread.
unsafe impl Send for Link {}

fn violation(what: &str) -> io::Error {
    io::Error::other(format!("the peer sent {what}"))
}

impl Link {
    pub fn new(peer: PeerId, socket: Socket) -> Self {
        Self {
            address: socket.remote(),
            socket,
            outbox: Outbox::default(),
            run: Run::default(),
            is_held: false,
            is_blocked: false,
            write_error: None,
            said_goodbye: false,
            heard_goodbye: false,
            said_pause: false,
            heard_pause: false,
            sent_since_read: 0,
            peer,
            requests: VecDeque::new(),
            incoming: Vec::new(),
            parsed: 0,
            inflow: None,
            last_was_large: false,
        }
    }

    /// Adds the frame of a send, unless the peer has asked for a pause.
    #[inline]
    fn begin_send(&mut self, pool: &mut Pool, header: &[u8], len: usize) -> bool {
        if !self.heard_pause {
            self.outbox.push(pool, Frame::Send { header, len });
            self.sent_since_read += header.len() + len;
        }
        !self.heard_pause
    }

    /// True if so much has been sent that the link should be read, in case the peer has asked for a pause.
    #[inline]
    pub fn is_due_a_read(&self) -> bool {
        self.sent_since_read > MAX_SENT_UNREAD
    }

    #[inline]
    pub fn send(&mut self, pool: &mut Pool, header: &[u8], len: usize, fill: Fill<'_>) -> Outcome {
        if !self.begin_send(pool, header, len) {
            return Outcome::Retry;
        }
        self.outbox.fill(len, fill);
        Outcome::Done
    }

    /// # Safety
    /// As for [`Btl::send_from`](crate::Btl::send_from).
    #[inline]
    pub unsafe fn send_from(
        &mut self,
        pool: &mut Pool,
        header: &[u8],
        payload: *const u8,
        len: usize,
    ) -> Outcome {
        if !self.begin_send(pool, header, len) {
            return Outcome::Retry;
        }
        let mut written = 0;
        if len >= LARGE && !self.is_blocked {
            // SAFETY: the caller vouches for the payload.
            match unsafe { self.outbox.write_through(&self.socket, payload, len) } {
                Ok(count) => written = count,
                Err(error) => {
                    self.stop_writing(error);
                    return Outcome::Done;
                }
            }
        }
        // SAFETY: the caller vouches for the payload, and `fill` gives room for its rest.
        self.outbox.fill(len - written, &mut |to| unsafe {
            to.copy_from_nonoverlapping(payload.add(written), len - written);
        });
        Outcome::Done
    }

    /// # Safety
    /// As for [`Btl::put`](crate::Btl::put).
    pub unsafe fn put(&mut self, pool: &mut Pool, transfer: Transfer) -> Outcome {
        let Transfer { local, remote, len, token, .. } = transfer;
        let outcome = self.request(pool, Frame::Put { remote, len }, Request { token, place: local, len: 0 });
        if outcome == Outcome::Posted {
            // SAFETY: the put completes only after the peer has it all, or with the link's end.
            unsafe { self.outbox.attach(local, len, None) };
        }
        outcome
    }

    /// # Safety
    /// As for [`Btl::get`](crate::Btl::get).
    pub unsafe fn get(&mut self, pool: &mut Pool, transfer: Transfer) -> Outcome {
        let Transfer { local, remote, len, token, .. } = transfer;
        self.request(pool, Frame::Get { remote, len }, Request { token, place: local, len })
    }

    /// # Safety
    /// As for [`Btl::atomic`](crate::Btl::atomic).
    pub unsafe fn atomic(&mut self, pool: &mut Pool, atomic: Atomic) -> Outcome {
        let Atomic { op, remote, previous, token } = atomic;
        self.request(pool, Frame::Atomic { remote, op }, Request { token, place: previous.cast(), len: 8 })
    }

    fn request(&mut self, pool: &mut Pool, frame: Frame<'_>, request: Request) -> Outcome {
        if matches!(frame, Frame::Put { len, .. } | Frame::Get { len, .. } if len > MAX_DATA) {
            return Outcome::Failed;
        }
        if self.requests.len() == MAX_REQUESTS {
            return Outcome::Retry;
        }
        self.outbox.push(pool, frame);
        self.requests.push_back(request);
        Outcome::Posted
    }

    /// Drops what waits to be written. Reading then finds the connection's end.
    #[cold]
    pub fn stop_writing(&mut self, error: io::Error) {
        self.outbox = Outbox::default();
        self.socket.shut_down();
        self.write_error.get_or_insert(error);
    }

    pub fn say_goodbye(&mut self, pool: &mut Pool) {
        if !std::mem::replace(&mut self.said_goodbye, true) {
            self.outbox.push(pool, Frame::Goodbye);
        }
    }

    /// Asks the peer to stop sending, or to go on. True if that is news to it.
    pub fn pause_peer(&mut self, pool: &mut Pool, pause: bool) -> bool {
        let is_news = std::mem::replace(&mut self.said_pause, pause) != pause && !self.said_goodbye;
        if is_news {
            self.outbox.push(pool, if pause { Frame::Pause } else { Frame::Resume });
        }
        is_news
    }

    /// True once both sides have said goodbye and nothing more will travel.
    #[inline]
    pub fn is_spent(&self) -> bool {
        self.heard_goodbye && self.requests.is_empty() && self.outbox.is_empty()
    }

    /// True if the peer is in the middle of a put to, or a get from, the region with `key`.
    pub fn uses(&self, key: u64) -> bool {
        self.inflow.as_ref().is_some_and(|inflow| inflow.purpose == Purpose::Put { region: key })
            || self.outbox.borrows(key)
    }

    /// Closes the connection because of `error`, fails its operations, and gives the cause in words.
    pub fn end(self, error: io::Error, sink: &mut dyn Sink) -> Error {
        let error = self.write_error.filter(|_| error.kind() == ErrorKind::UnexpectedEof).unwrap_or(error);
        let to = self.address.map(|address| format!(" to {}", address.ip())).unwrap_or_default();
        let cause = Error::new(match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                format!("the TCP connection{to} was closed; the peer has probably ended")
            }
            ErrorKind::TimedOut | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => format!(
                "the TCP connection{to} timed out; the host is down or cut off \
                 (HALYARD_TCP_TIMEOUT sets how long to wait)"
            ),
            _ => format!("the TCP connection{to} failed: {error}"),
        });
        for request in self.requests {
            sink.completed(request.token, Err(cause.clone()));
        }
        cause
    }

    /// Reads and handles what has arrived. True if there was something. Replies gather in the outbox.
    #[inline]
    pub fn read(&mut self, around: &mut Surroundings<'_>) -> io::Result<bool> {
        self.sent_since_read = 0;
        for reads in 0..MAX_READS {
            let (wanted, got) = match &mut self.inflow {
                Some(inflow) if inflow.left > COPY_LIMIT && inflow.purpose != Purpose::RefusedPut => {
                    // SAFETY: `place` was checked for the whole data when its frame came, and is still granted.
                    let got = unsafe { self.socket.read(inflow.place, inflow.left) }?;
                    let wanted = inflow.left;
                    self.advance_inflow(got, around);
                    (wanted, got)
                }
                _ => self.read_frames(around)?,
            };
            // The caller hears of a completed transfer before the next one is read.
            if got < wanted || (self.inflow.is_none() && self.last_was_large) {
                return Ok(reads > 0 || got > 0);
            }
        }
        Ok(true)
    }

    #[inline]
    fn read_frames(&mut self, around: &mut Surroundings<'_>) -> io::Result<(usize, usize)> {
        around.pool.equip(&mut self.incoming);
        // Large data that is read along with its frame must be copied again, so where some is likely, peek.
        let expects_large =
            self.last_was_large || self.requests.front().is_some_and(|next| next.len >= LARGE);
        let filled = self.incoming.len();
        let wanted = if expects_large && filled == 0 { COPY_LIMIT } else { BUFFER_LEN - filled };
        // SAFETY: the buffer has room for `BUFFER_LEN` bytes, and the kernel initialises those it counts.
        let got = unsafe {
            let got = self.socket.read(self.incoming.as_mut_ptr().add(filled), wanted)?;
            self.incoming.set_len(filled + got);
            got
        };
        if got > 0 {
            let incoming = std::mem::take(&mut self.incoming);
            self.parsed = incoming.len() - self.handle_all(&incoming[self.parsed..], around)?;
            self.incoming = incoming;
        }
        if self.parsed == self.incoming.len() {
            around.pool.reclaim(&mut self.incoming);
            self.parsed = 0;
        } else if self.parsed + MAX_FRAME > BUFFER_LEN {
            self.incoming.drain(..std::mem::take(&mut self.parsed));
        }
        Ok((wanted, got))
    }

    /// Handles the whole frames in `bytes`, and counts the bytes left over.
    #[inline]
    fn handle_all(&mut self, mut bytes: &[u8], around: &mut Surroundings<'_>) -> io::Result<usize> {
        loop {
            if let Some(inflow) = &self.inflow {
                let (data, rest) = bytes.split_at(inflow.left.min(bytes.len()));
                if inflow.purpose != Purpose::RefusedPut {
                    // SAFETY: `place` was checked for the whole data when its frame came, and is still granted.
                    unsafe { inflow.place.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
                }
                self.advance_inflow(data.len(), around);
                bytes = rest;
            }
            let Some((frame, rest)) = Frame::parse(bytes).map_err(|_| violation("a malformed frame"))? else {
                return Ok(bytes.len());
            };
            bytes = rest;
            if let Frame::Send { header, len } = frame {
                self.last_was_large = false;
                around.sink.received(self.peer, header, &bytes[..len]);
                bytes = &bytes[len..];
            } else {
                self.handle(frame, around)?;
            }
        }
    }

    fn handle(&mut self, frame: Frame<'_>, around: &mut Surroundings<'_>) -> io::Result<()> {
        let Surroundings { pool, regions, sink } = around;
        self.last_was_large = matches!(frame, Frame::Put { len, .. } | Frame::Reply { len } if len >= LARGE);
        match frame {
            Frame::Send { .. } => unreachable!("sends are handled where their payload is at hand"),
            Frame::Put { remote, len } => {
                self.inflow = Some(match regions.resolve(remote, len, Access::REMOTE_WRITE) {
                    Some(place) => Inflow { place, left: len, purpose: Purpose::Put { region: remote.key } },
                    None => Inflow { place: std::ptr::null_mut(), left: len, purpose: Purpose::RefusedPut },
                });
            }
            Frame::Get { remote, len } => match regions.resolve(remote, len, Access::REMOTE_READ) {
                Some(place) => {
                    self.outbox.push(pool, Frame::Reply { len });
                    // SAFETY: the range is registered, and deregistering it ends a link that still uses it.
                    unsafe { self.outbox.attach(place, len, Some(remote.key)) };
                }
                None => self.outbox.push(pool, Frame::Refusal),
            },
            Frame::Atomic { remote, op } => {
                let word = regions.resolve(remote, 8, Access::REMOTE_ATOMIC).map(|place| place.cast::<u64>());
                match word.filter(|word| word.is_aligned()) {
                    Some(word) => {
                        // SAFETY: the word is aligned, and registered for atomics.
                        let previous = op.apply(unsafe { AtomicU64::from_ptr(word) });
                        self.outbox.push(pool, Frame::Reply { len: 8 });
                        // SAFETY: so few bytes are copied at once.
                        unsafe { self.outbox.attach(previous.as_bytes().as_ptr(), 8, None) };
                    }
                    None => self.outbox.push(pool, Frame::Refusal),
                }
            }
            Frame::Reply { len } => {
                let request = self.requests.front().filter(|request| request.len == len);
                let place = request.ok_or_else(|| violation("a reply that fits no request"))?.place;
                self.inflow = Some(Inflow { place, left: len, purpose: Purpose::Reply });
            }
            Frame::Refusal => {
                let request = self.requests.pop_front().ok_or_else(|| violation("a refusal of nothing"))?;
                let cause = "the peer has not opened that memory to this operation";
                sink.completed(request.token, Err(Error::new(cause)));
            }
            Frame::Goodbye => {
                self.heard_goodbye = true;
                self.say_goodbye(pool);
            }
            Frame::Pause | Frame::Resume => self.heard_pause = frame == Frame::Pause,
        }
        Ok(())
    }

    fn advance_inflow(&mut self, count: usize, around: &mut Surroundings<'_>) {
        let Some(inflow) = &mut self.inflow else { return };
        (inflow.place, inflow.left) = (inflow.place.wrapping_add(count), inflow.left - count);
        match self.inflow.take_if(|inflow| inflow.left == 0).map(|inflow| inflow.purpose) {
            Some(Purpose::Put { .. }) => self.outbox.push(around.pool, Frame::Reply { len: 0 }),
            Some(Purpose::RefusedPut) => self.outbox.push(around.pool, Frame::Refusal),
            Some(Purpose::Reply) => {
                let request = self.requests.pop_front().expect("the reply was matched to a request");
                around.sink.completed(request.token, Ok(()));
            }
            None => {}
        }
    }
}
