//! What ranks and Halyard's own launcher add to PMI, so that the launcher can explain a job.
//!
//! Neither side waits for a reply. A rank gets no [`Notice`] until it has said [`Bulletin::Hello`].

use crate::codec::Wire;
use crate::wire::{self, Message};

/// The command of a message that holds a [`Notice`] or a [`Bulletin`].
pub const COMMAND: &str = "halyard_watch";

/// The most items in each list of a [`Snapshot`], which keeps it within [`wire::MAX_MESSAGE`].
pub const MAX_LISTED: usize = 16;

/// The most peers that [`Stats`] lists, for the same reason.
pub const MAX_TALKED_TO: usize = 4096;

crate::wire! {
    /// A process, as all ranks know it.
    #[derive(Copy, Eq, Hash, PartialOrd, Ord)]
    pub struct Name {
        /// The random number of its world.
        pub job: u64,
        /// Its rank in that world.
        pub rank: u32,
    }
}

crate::wire! {
    /// From the launcher to a rank.
    pub enum Notice {
        /// Answer with a snapshot that is taken after this has arrived.
        Survey { serial: u32 },
        /// This process has ended without `MPI_Finalize`, and the job goes on.
        Lost { process: Name },
        /// The job is about to be ended. `MPI_Finalize` returns, so that the program can say why it stopped.
        Ending,
    }
}

crate::wire! {
    /// From a rank to the launcher.
    pub enum Bulletin {
        /// The rank belongs to the world with this number, and reads notices from now on.
        Hello { job: u64 },
        /// It has waited for a while with nothing happening. `activity` is as in a snapshot.
        Stalled { activity: u64 },
        /// The answer to one survey.
        Snapshot { serial: u32, snapshot: Snapshot },
        /// Sent as MPI ends, if asked for.
        Stats { stats: Stats },
    }
}

crate::wire! {
    /// What a rank is doing.
    #[derive(Default)]
    pub struct Snapshot {
        /// Whether it waits, and nothing that it has begun can move without a peer.
        pub is_stuck: bool,
        /// Grows whenever a wait ends or anything is sent or received.
        pub activity: u64,
        /// The sum over all ranks is zero when no frame is in flight.
        pub balance: u64,
        /// What else might end its wait, completing "rank 3 ...".
        pub doubt: Option<String>,
        /// The other worlds that it is connected to.
        pub other_jobs: Vec<u64>,
        /// One for each thread that waits. A rank that only polls gives its last call.
        pub waits: Vec<Wait>,
        /// Messages that have arrived and match no receive.
        pub unreceived: Vec<Transfer>,
    }
}

crate::wire! {
    /// One call that has not returned.
    #[derive(Default)]
    pub struct Wait {
        /// Its name.
        pub call: String,
        /// Whether it blocks, as opposed to being called again and again.
        pub is_blocking: bool,
        /// What it waits for.
        pub transfers: Vec<Transfer>,
        /// How many more there are.
        pub unlisted: u32,
    }
}

crate::wire! {
    /// A message, a receive, or one rank's part in a collective.
    pub struct Transfer {
        /// Which of them.
        pub role: Role,
        /// The other side, or `None` for any.
        pub peer: Option<Name>,
        /// The tag, or `None` for any.
        pub tag: Option<i32>,
        /// The communicator's context id, which is the same on all its ranks.
        pub context: u64,
        /// The communicator's name.
        pub comm: String,
        /// The size of the message or the buffer.
        pub bytes: u64,
    }
}

crate::wire! {
    /// The kinds of [`Transfer`].
    pub enum Role {
        /// The program's own send.
        Send,
        /// The program's own receive or probe.
        Receive,
        /// Part of this collective or one-sided call, by name.
        Part { of: String },
        /// This call on a file, while it needs only the file system.
        Disk { of: String },
        /// This call on a file, while it waits for the atomic mode's lock.
        Lock { of: String },
    }
}

crate::wire! {
    /// How a rank spent its time, and what it sent.
    pub struct Stats {
        /// Nanoseconds from the end of start-up to the start of `MPI_Finalize`.
        pub elapsed: u64,
        /// Nanoseconds in each call, by name.
        pub calls: Vec<(String, u64)>,
        /// By protocol, and by the power of two that the size does not exceed.
        pub sizes: Vec<((String, u64), Volume)>,
        /// By destination.
        pub peers: Vec<(Name, Volume)>,
    }
}

crate::wire! {
    /// An amount of traffic.
    #[derive(Copy, Default)]
    pub struct Volume {
        /// How many messages.
        pub messages: u64,
        /// Their total size.
        pub bytes: u64,
    }
}

impl std::ops::AddAssign for Volume {
    fn add_assign(&mut self, other: Volume) {
        self.messages = self.messages.saturating_add(other.messages);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// The PMI message that carries `content`.
pub fn wrap(content: &impl Wire) -> Message {
    let mut bytes = Vec::new();
    content.encode(&mut bytes);
    Message::new(COMMAND).with("content", wire::escape(&bytes))
}

/// What `message` carries, or `None` if it is malformed.
pub fn unwrap<T: Wire>(message: &Message) -> Option<T> {
    let bytes = wire::unescape(message.get("content")?);
    let mut rest = &bytes[..];
    T::decode(&mut rest).filter(|_| rest.is_empty())
}
