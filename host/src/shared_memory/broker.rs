//! Hands this process's memory files to the peers that may not open them through `/proc`.
//!
//! ```text
//! peer                                                           broker
//!   Query: which file, a seal; one end of a new socket pair  ->          on the broker's named socket
//!                                      <-  a seal; the file             on that pair
//! ```
//!
//! A seal is an HMAC-SHA-256 under the memory's key, which never travels. It covers the pair's inode, so whoever
//! overhears a query cannot have the answer sent elsewhere. A query with a wrong seal is dropped unopened.
//!
//! There is one broker in a process, as there is one table of descriptors. It gets a thread only once there is
//! reason to expect queries. Until then the `shm` module looks for them when it wakes, and in each review.
//!
//! The socket's name also shows that the process lives, so a forked child closes its copy.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixDatagram;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use crate::descriptor::Identity;
use hmac_sha256::HMAC;
use rustix::net::RecvFlags;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

use super::{SharedHandle, inode_of};
use crate::local_socket::{self, bind, receive_file, send_file};
use crate::lock::locked;
use crate::{Secret, Sleep, isolation};

/// How soon the thread notices that it should end.
const LINGER: Duration = Duration::from_millis(200);
/// Bounds one round of answers, so that a flood cannot hold a rank.
const ROUND: usize = 64;

static BROKER: OnceLock<Option<Broker>> = OnceLock::new();
/// Set in a forked child, where another thread may have held the lock.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// What a peer must know to be given one memory file.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Key([u8; 16]);

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Key(..)")
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub(super) struct Query {
    descriptor: RawFd,
    /// The inode of the socket that comes with the query.
    reply_to: u64,
    seal: [u8; 32],
}

impl Query {
    pub fn new(handle: &SharedHandle, reply_to: u64) -> Self {
        let query = Self { descriptor: handle.number, reply_to, seal: [0; 32] };
        Self { seal: query.seal(b'Q', &handle.key), ..query }
    }

    /// The seal of a genuine answer.
    pub fn answer(&self, key: &Key) -> [u8; 32] {
        self.seal(b'A', key)
    }

    fn seal(&self, step: u8, key: &Key) -> [u8; 32] {
        HMAC::mac([&[step], &{ self.reply_to }.to_ne_bytes()[..]].concat(), key.0)
    }
}

/// This process's broker.
pub struct Broker {
    name: u64,
    socket: UnixDatagram,
    identity: Identity,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    offers: BTreeMap<RawFd, SharedHandle>,
    expects_queries: bool,
    is_resting: bool,
    has_thread: bool,
}

impl Broker {
    /// This process's broker, unless it cannot have a socket.
    pub fn open() -> Option<&'static Self> {
        BROKER.get_or_init(|| {
            let (name, _) = u64::read_from_prefix(&Secret::random().ok()?.0).ok()?;
            let socket = bind(&socket_name(name)).ok()?;
            // SAFETY: the handler makes only calls that a forked child may.
            unsafe { libc::pthread_atfork(None, None, Some(close_in_child)) };
            Some(Self { name, identity: Identity::of(&socket), socket, state: Mutex::default() })
        });
        Self::get()
    }

    /// This process's broker, if it has one already.
    pub fn get() -> Option<&'static Self> {
        BROKER.get()?.as_ref().filter(|_| !IS_FORKED.load(Acquire))
    }

    /// What its socket is named after.
    pub fn name(&self) -> u64 {
        self.name
    }

    /// Gives the file of `handle` to those who know its key, until it is [withdrawn](withdraw).
    pub fn offer(&'static self, handle: &SharedHandle) {
        let mut state = self.state();
        state.offers.insert(handle.number, *handle);
        state.expects_queries |= !isolation::is_dumpable();
        self.start_if_needed(&mut state);
    }

    /// Answers from a thread from now on, while MPI runs. It starts with the first offer. False if there is none.
    pub fn expect_queries(&'static self) -> bool {
        let mut state = self.state();
        state.expects_queries = true;
        self.start_if_needed(&mut state);
        state.has_thread
    }

    /// A process lasts as long as any of its threads, so the broker's ends while MPI does not run.
    pub fn set_resting(&'static self, is_resting: bool) {
        let mut state = self.state();
        state.is_resting = is_resting;
        self.start_if_needed(&mut state);
    }

    /// Ends when there is a query to [serve](Self::serve).
    pub fn sleep(&self) -> Sleep {
        Sleep { descriptor: Some(self.socket.as_raw_fd()), limit: None }
    }

    /// Answers the queries that have come. False if the socket is of no more use.
    pub fn serve(&'static self) -> bool {
        if !self.identity.is_intact() {
            return false;
        }
        let mut state = self.state();
        for _ in 0..ROUND {
            match self.answer_one(&state.offers) {
                Ok(is_genuine) => state.expects_queries |= is_genuine,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(_) => return false,
            }
        }
        self.start_if_needed(&mut state);
        true
    }

    /// Sends `query` to the broker called `name`, which is to answer on `reply_to`.
    pub(super) fn ask(&self, name: u64, query: &Query, reply_to: BorrowedFd<'_>) -> io::Result<()> {
        send_file(self.socket.as_fd(), Some(&socket_name(name)), query.as_bytes(), reply_to)
    }

    fn answer_one(&self, offers: &BTreeMap<RawFd, SharedHandle>) -> io::Result<bool> {
        let mut query = Query::new_zeroed();
        // A stranger's descriptors must not enter the process: closing one can block, or drop the program's locks.
        rustix::net::recv(&self.socket, query.as_mut_bytes(), RecvFlags::PEEK)?;
        let is_sealed =
            |offer: &&SharedHandle| crate::secret::seals_match(&query.seal, &query.seal(b'Q', &offer.key));
        let Some(offer) = offers.get(&{ query.descriptor }).filter(is_sealed) else {
            return self.socket.recv(&mut [0]).map(|_| false);
        };
        let (_, reply_to) = receive_file(self.socket.as_fd(), query.as_mut_bytes())?;
        if let Some(reply_to) = reply_to.filter(|it| inode_of(it.as_raw_fd()) == Some(query.reply_to))
            && inode_of(offer.number).is_some_and(|inode| inode as u32 == offer.tag)
        {
            // SAFETY: the file was just seen open, and its owner withdraws it, under the lock, before closing it.
            let file = unsafe { BorrowedFd::borrow_raw(offer.number) };
            // A peer whose pair closes with no answer asks again.
            let _ = send_file(reply_to.as_fd(), None, &query.answer(&offer.key), file);
        }
        Ok(true)
    }

    fn start_if_needed(&'static self, state: &mut State) {
        if state.expects_queries && !state.offers.is_empty() && !state.is_resting && !state.has_thread {
            state.has_thread = crate::thread::spawn_service("halyard-broker", || self.run()).is_ok();
        }
    }

    fn run(&'static self) {
        loop {
            let is_usable = self.serve();
            let mut state = self.state();
            if state.is_resting || !is_usable {
                state.has_thread = false;
                return;
            }
            drop(state);
            Sleep::wait(&[Sleep { limit: Some(LINGER), ..self.sleep() }]);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

/// Ends the offer of `descriptor`, which may then be closed.
pub fn withdraw(descriptor: RawFd) {
    if let Some(broker) = Broker::get() {
        broker.state().offers.remove(&descriptor);
    }
}

/// Answers the queries that have come to this process.
pub fn serve() {
    Broker::get().map(Broker::serve);
}

/// Whether the broker called `name` has its socket. In doubt the answer is yes.
pub fn is_there(name: u64) -> bool {
    name == 0 || is_bound(&socket_name(name))
}

/// Whether a socket of this host has `name`. In doubt the answer is yes.
pub fn is_bound(name: &str) -> bool {
    local_socket::is_bound(name) || is_sandboxed()
}

/// Whether this process has left the network namespace of its job. Its new sockets find no name, not even its own.
fn is_sandboxed() -> bool {
    Broker::get().is_some_and(|broker| !local_socket::is_bound(&socket_name(broker.name)))
}

extern "C" fn close_in_child() {
    if let Some(broker) = Broker::get().filter(|broker| broker.identity.is_intact()) {
        // SAFETY: the descriptor is the broker's, which the child does not use and never drops.
        unsafe { libc::close(broker.socket.as_raw_fd()) };
    }
    IS_FORKED.store(true, Release);
}

fn socket_name(name: u64) -> String {
    format!("halyard-{name:x}")
}
