//! A rank's thread's side of a [job](crate::job): it asks for each wait, and stands still until the answer.

use std::cell::{Cell, RefCell};

use halyard_io::Team;
use halyard_io::collective::Tag;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::baton::{Giver, Taker};

/// The rank has been killed, or has heard that another has.
#[derive(Debug, PartialEq, Eq)]
pub struct Lost;

pub type Answer = Result<Vec<u8>, Lost>;

/// A transfer that the rank has started. They are numbered from 0.
pub struct Start {
    pub is_send: bool,
    pub peer: usize,
    pub tag: Tag,
    pub bytes: Vec<u8>,
}

pub enum Wait {
    Gather(Vec<u8>),
    Least(Vec<u64>),
    Transfer(usize),
    /// The thread ends.
    Exit,
}

pub struct Member<'a> {
    pub rank: usize,
    pub hosts: &'a [u64],
    pub shares_memory: bool,
    pub waits: Giver<(Vec<Start>, Wait)>,
    pub answers: Taker<Answer>,
    /// Those since the last wait.
    pub starts: RefCell<Vec<Start>>,
    pub started: Cell<usize>,
}

impl Member<'_> {
    pub fn wait(&self, wait: Wait) -> Answer {
        self.waits.give((self.starts.take(), wait));
        self.answers.take().ok_or(Lost)?
    }

    fn start(&self, start: Start) -> usize {
        self.starts.borrow_mut().push(start);
        self.started.replace(self.started.get() + 1)
    }
}

impl Team for Member<'_> {
    type Error = Lost;
    type Transfer = usize;

    fn rank(&self) -> usize {
        self.rank
    }

    fn hosts(&self) -> Vec<u64> {
        self.hosts.to_vec()
    }

    fn shares_memory(&self) -> bool {
        self.shares_memory
    }

    fn gather<T: FromBytes + IntoBytes + Immutable>(&self, mine: T) -> Result<Vec<T>, Lost> {
        let all = self.wait(Wait::Gather(mine.as_bytes().into()))?;
        Ok(all.chunks(size_of::<T>()).map(|one| T::read_from_bytes(one).unwrap()).collect())
    }

    fn least<const N: usize>(&self, mine: [u64; N]) -> Result<[u64; N], Lost> {
        Ok(FromBytes::read_from_bytes(&self.wait(Wait::Least(mine.into()))?).unwrap())
    }

    fn send(&self, peer: usize, tag: Tag, bytes: Vec<u8>) -> usize {
        self.start(Start { is_send: true, peer, tag, bytes })
    }

    fn receive(&self, peer: usize, tag: Tag, len: usize) -> usize {
        self.start(Start { is_send: false, peer, tag, bytes: vec![0; len] })
    }

    fn finish(&self, transfer: usize) -> Answer {
        self.wait(Wait::Transfer(transfer))
    }
}
