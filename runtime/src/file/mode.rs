//! Access modes.

#![allow(missing_docs, reason = "the flags are MPI's")]

use halyard_io::{Creation, Direction, Options};

use super::File;
use crate::{Result, ensure};

bitflags::bitflags! {
    /// MPI's `amode`, with bits of our own.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Mode: u64 {
        const READ_ONLY = 1;
        const READ_WRITE = 1 << 1;
        const WRITE_ONLY = 1 << 2;
        const CREATE = 1 << 3;
        const EXCLUSIVE = 1 << 4;
        const DELETE_ON_CLOSE = 1 << 5;
        const UNIQUE_OPEN = 1 << 6;
        const SEQUENTIAL = 1 << 7;
        const APPEND = 1 << 8;
    }
}

impl Mode {
    pub(super) fn check(self) -> Result {
        ensure!(
            (self & (Self::READ_ONLY | Self::READ_WRITE | Self::WRITE_ONLY)).iter().count() == 1,
            Amode,
            "amode must have exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY"
        );
        ensure!(
            !(self.contains(Self::READ_ONLY) && self.intersects(Self::CREATE | Self::EXCLUSIVE)),
            Amode,
            "MPI_MODE_RDONLY does not go with MPI_MODE_CREATE or MPI_MODE_EXCL"
        );
        ensure!(
            !self.contains(Self::READ_WRITE | Self::SEQUENTIAL),
            Amode,
            "MPI_MODE_SEQUENTIAL does not go with MPI_MODE_RDWR"
        );
        Ok(())
    }

    /// Only the first rank makes the file. The others know the `inode` that it has opened.
    pub(super) fn options(self, inode: Option<u64>, spans_hosts: bool) -> Options {
        let creation = match inode {
            _ if !self.contains(Self::CREATE) => Creation::Never,
            Some(inode) => Creation::Done { inode },
            None if self.contains(Self::EXCLUSIVE) => Creation::Required,
            None => Creation::Allowed,
        };
        Options {
            reads: !self.contains(Self::WRITE_ONLY),
            writes: !self.contains(Self::READ_ONLY),
            creation,
            spans_hosts,
        }
    }
}

impl File {
    pub(super) fn require(&self, direction: Direction) -> Result {
        let Self { mode, comm, .. } = self;
        match direction {
            Direction::Read => {
                ensure!(!mode.contains(Mode::WRITE_ONLY), Access, "{comm} was opened with MPI_MODE_WRONLY")
            }
            Direction::Write => {
                ensure!(!mode.contains(Mode::READ_ONLY), ReadOnly, "{comm} was opened with MPI_MODE_RDONLY")
            }
        }
        Ok(())
    }

    pub(super) fn require_random_access(&self) -> Result {
        ensure!(
            !self.mode.contains(Mode::SEQUENTIAL),
            UnsupportedOperation,
            "{} was opened with MPI_MODE_SEQUENTIAL, which allows only the shared and ordered calls",
            self.comm
        );
        Ok(())
    }
}
