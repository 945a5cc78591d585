//! What the launcher and its helpers say to each other.
//!
//! The link is the helper's standard input and output: a socket pair on this host, ssh to another. Neither
//! end listens on a port, so nobody else can connect.

mod channel;

use std::ffi::OsString;

use anyhow::{Result, bail};

pub(crate) use channel::Channel;
pub use halyard_pmi::codec::Wire;
use halyard_pmi::wire;

pub use crate::os::signal::Dispositions;

/// The most bytes in one frame. The largest real one holds a command line and an environment.
pub const MAX_FRAME: usize = 16 << 20;

/// A helper's first line, which ends whatever a login script printed. Its version follows.
pub(crate) const GREETING: &str = "\0halyard helper ";

/// Environment variables, in order: a later one wins.
pub type Variables = Vec<(OsString, OsString)>;

wire! {
    /// One process among all that this launcher started, spawned ones included.
    #[derive(Copy, Eq, Hash, PartialOrd, Ord)]
    pub struct ProcessId {
        pub index: u32,
    }
}

wire! {
    /// One of a process's two outputs.
    #[derive(Copy, Eq, Hash)]
    pub enum Stream {
        Output,
        Error,
    }
}

wire! {
    /// What each rank is pinned to.
    #[derive(Copy)]
    pub enum Binding {
        /// An equal share of the cores, so that a rank's threads have room.
        Share,
        Core,
        Thread,
        Socket,
        None,
    }
}

wire! {
    /// What some ranks on one host have in common.
    pub struct Program {
        pub arguments: Vec<OsString>,
        pub directory: OsString,
        /// Where else to look for the program, after `directory` and `PATH`.
        pub fallback_directory: OsString,
        pub variables: Variables,
        pub world_size: u32,
        /// How many of the world's ranks are on the host.
        pub local_size: u32,
        pub universe_size: u32,
        pub binding: Binding,
        /// How many ranks share the host's cores.
        pub ranks_on_host: u32,
        /// Whether the output ends up on a terminal. Programs then get one too, so that they buffer no lines.
        pub is_watched: bool,
        /// Those that the launcher was started with.
        pub signals: Dispositions,
    }
}

wire! {
    /// One rank to start.
    #[derive(Copy)]
    pub struct Assignment {
        pub process: ProcessId,
        pub rank: u32,
        /// Its place among [`Program::local_size`].
        pub local_rank: u32,
        /// Its place among the host's processes of all worlds, ended ones included.
        pub node_rank: u32,
        /// Its place among [`Program::ranks_on_host`].
        pub index_on_host: u32,
        pub reads_input: bool,
    }
}

wire! {
    /// What a helper finds on its host.
    pub struct Machine {
        pub helper_pid: u32,
        /// How many ranks can run at once, given the affinity mask and the cgroup's quota.
        pub cores: u32,
        /// Equal for hosts that are the same cores under two names.
        pub identity: String,
    }
}

wire! {
    /// From the launcher to a helper.
    pub enum Order {
        Start { program: Program, ranks: Vec<Assignment> },
        /// Serve a process that is already running, on a PMI socket that the helper inherited.
        Adopt { process: ProcessId, pid: u32, socket: i32 },
        /// Bytes for a process's PMI socket.
        Pmi { process: ProcessId, bytes: Vec<u8> },
        /// Bytes for rank 0's input. None at all is the end.
        Input { bytes: Vec<u8> },
        /// Room for this much more output.
        OutputTaken { len: u32 },
        /// Pass a signal to every process.
        Signal { signal: i32 },
        /// Pass a signal that is meant to end every process, and start no more.
        End { signal: i32 },
        Kill { process: ProcessId },
        /// Report each process that a signal or a debugger has stopped.
        FindStopped,
        /// Give up on the launcher if it says nothing for this long. Zero waits for ever.
        Alive { patience_ms: u64 },
        /// Every rank has ended: kill what they left running and exit or, if it `spares` that, exit once it
        /// has closed its output.
        Finish { spares: bool },
    }
}

wire! {
    /// From a helper to the launcher.
    pub enum Report {
        Ready { machine: Machine },
        Started { process: ProcessId, pid: u32 },
        /// `status` is what a shell would exit with.
        NotStarted { process: ProcessId, reason: String, status: u32 },
        Output { process: ProcessId, stream: Stream, bytes: Vec<u8> },
        /// One whole message from a process's PMI socket.
        Pmi { process: ProcessId, bytes: Vec<u8> },
        /// A process wrote something to its PMI socket that is not PMI.
        Garbled { process: ProcessId, reason: String },
        Stopped { process: ProcessId },
        InputTaken,
        /// The processes that the ranks left running no longer hold standard output.
        OutputClosed,
        /// `status` is as from `waitpid`; `as_ordered` if it died of a signal that was meant to end it.
        Exited { process: ProcessId, status: i32, as_ordered: bool },
        Alive,
    }
}

impl Report {
    /// The process that it is about.
    pub fn process(&self) -> Option<ProcessId> {
        match *self {
            Report::Started { process, .. }
            | Report::NotStarted { process, .. }
            | Report::Output { process, .. }
            | Report::Pmi { process, .. }
            | Report::Garbled { process, .. }
            | Report::Stopped { process }
            | Report::Exited { process, .. } => Some(process),
            Report::Ready { .. } | Report::InputTaken | Report::OutputClosed | Report::Alive => None,
        }
    }
}

/// Appends `message` to `out` as a frame.
pub fn write_frame(message: &impl Wire, out: &mut Vec<u8>) {
    let start = out.len();
    0u32.encode(out);
    message.encode(out);
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_le_bytes());
}

/// Takes a frame off the front of `input`, or `None` if it is not yet whole.
pub fn read_frame<T: Wire>(input: &mut &[u8]) -> Result<Option<T>> {
    let mut rest = *input;
    let Some(len) = u32::decode(&mut rest).map(|len| len as usize) else { return Ok(None) };
    if len > MAX_FRAME {
        bail!("a message of {len} bytes is past the limit of {MAX_FRAME}");
    }
    let Some(mut body) = rest.split_off(..len) else { return Ok(None) };
    let Some(message) = T::decode(&mut body).filter(|_| body.is_empty()) else {
        bail!("a message is malformed")
    };
    *input = rest;
    Ok(Some(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_read_once_whole_and_not_before() {
        let report =
            Report::Output { process: ProcessId { index: 7 }, stream: Stream::Error, bytes: vec![0, 255] };
        let mut bytes = Vec::new();
        write_frame(&report, &mut bytes);
        for len in 0..bytes.len() {
            assert_eq!(read_frame::<Report>(&mut &bytes[..len]).unwrap(), None);
        }
        assert_eq!(read_frame(&mut &bytes[..]).unwrap(), Some(report));
    }

    #[test]
    fn a_length_past_the_limit_is_refused_before_its_bytes_arrive() {
        assert!(read_frame::<Order>(&mut &[255u8; 4][..]).is_err());
    }

    #[test]
    fn a_list_that_claims_more_than_it_holds_is_refused() {
        assert!(read_frame::<Order>(&mut &b"\x0a\0\0\0Start\0\xff\xff\xff\xff"[..]).is_err());
    }
}
