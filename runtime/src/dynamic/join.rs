//! `MPI_Comm_join`: two processes meet over a socket of the program's, and leave nothing unread in it.

use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::sync::Arc;

use halyard_btl::Sleep;

use super::serve_or_nap;
use crate::{Comm, Errhandler, Group, Rank, Result, ensure, error, lifecycle};

/// Starts every message, and is followed by its length in 16 bits.
const GREETING: &[u8] = b"Halyard join";

/// The intercommunicator to the process at the other end of `socket`.
pub fn join(socket: RawFd) -> Result<Option<Arc<Comm>>> {
    let me = Group::range(lifecycle::process().directory.my_id(), 1);
    let errhandler = lifecycle::world().map_or(Arc::new(Errhandler::Fatal), |it| it.myself.errhandler.get());
    Comm::without_parent("MPI_Comm_join", &me, errhandler)?.meet(Rank(0), |bytes| trade(socket, bytes))
}

/// A group of one says so little that both ends can write before either reads.
fn trade(socket: RawFd, bytes: &[u8]) -> Result<Vec<u8>> {
    let len = u16::try_from(bytes.len()).map_err(|_| error!(Intern, "this process's card is too long"))?;
    let message = [GREETING, &len.to_le_bytes(), bytes].concat();
    transfer(socket, message.len(), |done| {
        let rest = &message[done..];
        // SAFETY: the kernel reads within `rest`.
        unsafe {
            libc::send(socket, rest.as_ptr().cast(), rest.len(), libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL)
        }
    })?;
    // A byte at a time, so that a short message from another program is refused and not waited on.
    for expected in GREETING {
        ensure!(read(socket, 1)? == [*expected], Other, "the other end is not in Halyard's MPI_Comm_join");
    }
    let len = read(socket, 2)?;
    read(socket, u16::from_le_bytes([len[0], len[1]]).into())
}

fn read(socket: RawFd, len: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0_u8; len];
    transfer(socket, len, |done| {
        let rest = &mut bytes[done..];
        // SAFETY: the kernel writes within `rest`.
        unsafe { libc::recv(socket, rest.as_mut_ptr().cast(), rest.len(), libc::MSG_DONTWAIT) }
    })?;
    Ok(bytes)
}

/// Repeats the system call `step`, which is told how many bytes have moved, until `len` have.
fn transfer(socket: RawFd, len: usize, mut step: impl FnMut(usize) -> isize) -> Result {
    let mut done = 0;
    while done < len {
        match usize::try_from(step(done)).map_err(|_| io::Error::last_os_error()) {
            Ok(0) => return Err(error!(Other, "the other end closed the socket without joining")),
            Ok(moved) => done += moved,
            Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                serve_or_nap(vec![Sleep { descriptor: Some(socket), limit: None }]);
            }
            Err(cause) => return Err(error!(Arg, "descriptor {socket} is not a connected socket: {cause}")),
        }
    }
    Ok(())
}
