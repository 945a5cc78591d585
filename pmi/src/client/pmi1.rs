//! PMI-1, as Halyard's launcher, Hydra and `srun --mpi=pmi2` answer it.

use std::io::{Cursor, Write};
use std::net::TcpStream;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use super::connection::Connection;
use super::socket::wait_for;
use super::{Identity, Placement, Protocol, environment};
use crate::wire::{self, Message};
use crate::{Error, Result, mapping};

/// Some launchers read a request into 1,024 bytes, whatever length they allow a value.
const MAX_PIECE: usize = 640;
/// Ends every piece of a value but the last. Escaping never yields it.
const CONTINUES: char = '+';
/// Ends the last piece, so that no piece is empty.
const ENDS: char = '~';

pub(super) struct Pmi1 {
    pub connection: Connection,
    pub identity: Identity,
    pub wants_stats: bool,
    piece_len: usize,
}

pub(super) fn from_env() -> Result<Option<Pmi1>> {
    let (connection, rank, size) = if let Some(fd) = environment::number(environment::PMI_FD) {
        (
            Connection::new(adopt_socket(fd as i32)?)?,
            environment::number("PMI_RANK"),
            environment::number("PMI_SIZE"),
        )
    } else if let Some(address) = environment::address(environment::PMI_PORT) {
        dial(&address)?
    } else {
        return Ok(None);
    };
    let Some((rank, size)) = rank.zip(size).filter(|(rank, size)| rank < size) else {
        return Err(Error::new("the launcher gave no valid rank and size (PMI_RANK, PMI_SIZE)"));
    };
    Pmi1::greet(connection, rank, size).map(Some)
}

fn adopt_socket(fd: i32) -> Result<OwnedFd> {
    if super::file_kind(fd) != Some(libc::S_IFSOCK) {
        return Err(Error::new(format!(
            "PMI_FD={fd} is not an open socket: a wrapper closed it, or a rank gave this process an old copy of its environment; \
             to run it as a job of its own, unset PMI_FD and PMI_SIZE"
        )));
    }
    // SAFETY: the launcher opened this descriptor for the MPI library alone.
    unsafe {
        libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

/// Connects to a launcher that listens on a port, and learns the rank and size from it.
fn dial(address: &str) -> Result<(Connection, Option<u32>, Option<u32>)> {
    let stream = TcpStream::connect(address)
        .map_err(|error| Error::new(format!("cannot reach the launcher at PMI_PORT={address}: {error}")))?;
    let _ = stream.set_nodelay(true);
    let connection = Connection::new(stream)?;
    connection.call(
        &[Message::new("initack").with("pmiid", environment::number("PMI_ID").unwrap_or(0))],
        "initack",
    )?;
    let facts = (0..3).map(|_| connection.call(&[], "set")).collect::<Result<Vec<_>>>()?;
    let fact = |key| facts.iter().find_map(|fact| fact.number(key));
    Ok((connection, fact("rank"), fact("size")))
}

impl Pmi1 {
    pub fn greet(connection: Connection, rank: u32, size: u32) -> Result<Pmi1> {
        let ask = |command, expected| connection.call(&[Message::new(command)], expected);
        let init = Message::new("init").with("pmi_version", 1).with("pmi_subversion", 1);
        let welcome = connection.call(&[init], "response_to_init")?;
        if !welcome.succeeded() {
            return Err(Error::new(format!("the launcher refused this process: {}", reason(&welcome))));
        }
        let placement = welcome.number("launcher_pid").map(|launcher_pid| Placement {
            launcher_pid,
            oversubscribed: welcome.get("oversubscribed") == Some("1"),
        });
        // Halyard's launcher says everything in its welcome, which saves four round trips.
        let fact = |command, expected| {
            if placement.is_some() { Ok(welcome.clone()) } else { ask(command, expected) }
        };
        let max_value = fact("get_maxes", "maxes")?.number("vallen_max").unwrap_or(MAX_PIECE);
        let identity = Identity {
            rank,
            size,
            appnum: fact("get_appnum", "appnum")?.number("appnum").unwrap_or(0),
            universe_size: fact("get_universe_size", "universe_size")?
                .number("size")
                .filter(|&size| size > 0),
            job_name: fact("get_my_kvsname", "my_kvsname")?.get("kvsname").unwrap_or_default().to_owned(),
            placement,
            is_confined: welcome.get("only_host") == Some("1"),
        };
        let wants_stats = welcome.get("stats") == Some("1");
        Ok(Pmi1 { connection, identity, wants_stats, piece_len: max_value.clamp(16, MAX_PIECE) - 2 })
    }

    /// The keys and texts under which `rank` stores `value`.
    pub fn pieces(&self, rank: u32, key: &str, value: &[u8]) -> Vec<(String, String)> {
        let text = wire::escape(value);
        let count = text.len().div_ceil(self.piece_len).max(1);
        let piece = |index: usize| {
            let piece = &text[index * self.piece_len..text.len().min((index + 1) * self.piece_len)];
            (
                format!("{key}-{rank}-{index}"),
                format!("{piece}{}", if index + 1 < count { CONTINUES } else { ENDS }),
            )
        };
        (0..count).map(piece).collect()
    }

    pub fn store(&self, rank: u32, key: &str, value: &[u8]) -> Result<()> {
        for (name, piece) in self.pieces(rank, key, value) {
            let request = Message::new("put")
                .with("kvsname", &self.identity.job_name)
                .with("key", name)
                .with("value", piece);
            let reply = self.connection.call(&[request], "put_result")?;
            if !reply.succeeded() {
                return Err(Error::new(format!("the launcher would not store {key}: {}", reason(&reply))));
            }
        }
        Ok(())
    }

    pub fn fetch(&self, rank: u32, key: &str, waits: bool) -> Result<Vec<u8>> {
        let mut text = String::new();
        for index in 0.. {
            let piece = self.get_text(&format!("{key}-{rank}-{index}"), waits.then_some(rank))?;
            text += &piece.ok_or_else(|| Error::new(format!("rank {rank} has not published {key}")))?;
            if text.pop() != Some(CONTINUES) {
                break;
            }
        }
        Ok(wire::unescape(&text))
    }

    /// Halyard's launcher waits for the value if it is told which rank it comes `from`.
    fn get_text(&self, key: &str, from: Option<u32>) -> Result<Option<String>> {
        let request = Message::new("get").with("kvsname", &self.identity.job_name).with("key", key);
        let request = from.into_iter().fold(request, |request, rank| request.with("from", rank));
        let reply = self.connection.call(&[request], "get_result")?;
        Ok(reply.get("value").filter(|_| reply.succeeded()).map(str::to_owned))
    }
}

/// Why the launcher refused.
pub(super) fn reason(reply: &Message) -> String {
    String::from_utf8_lossy(&wire::unescape(reply.get("msg").unwrap_or("it gave no reason"))).into_owned()
}

impl Protocol for Pmi1 {
    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.store(self.identity.rank, key, value)
    }

    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>> {
        self.fetch(rank, key, false)
    }

    fn begin_barrier(&self, needs_everyone: bool) -> Result<()> {
        let request = Message::new("barrier_in");
        let is_plain = needs_everyone || self.identity.placement.is_none();
        self.connection.begin_barrier(if is_plain { request } else { request.with("among_living", 1) })
    }

    fn is_barrier_over(&self) -> Result<bool> {
        self.connection.is_barrier_over()
    }

    fn barrier_descriptor(&self) -> RawFd {
        self.connection.socket.descriptor()
    }

    fn hosts(&self) -> Option<Vec<u32>> {
        mapping::parse(&self.get_text(mapping::KEY, None).ok()??, self.identity.size as usize)
    }

    fn finalize(&self) -> Result<()> {
        self.connection.call(&[Message::new("finalize")], "finalize_ack").map(drop)
    }

    fn announce(&self, is_running: bool) {
        if self.identity.placement.is_some() {
            // It has no reply, and a launcher that is gone need not know.
            let _ = self.connection.send(&Message::new("announce").with("running", u8::from(is_running)));
        }
    }

    fn abort(&self, code: i32) {
        if self.identity.placement.is_none() {
            crate::abort::await_readers();
        }
        let mut line = Cursor::new([0; 64]);
        let _ = writeln!(line, "cmd=abort exitcode={code}");
        // Leave the launcher time to act, or it may report this exit in place of the abort.
        if self.connection.socket.send(&line.get_ref()[..line.position() as usize]).is_ok() {
            wait_for(self.connection.socket.descriptor(), libc::POLLRDHUP, 1000);
        }
    }
}
