//! Datagram sockets between the processes of one host. Their names are abstract, so no file is left behind.
//! But such names hold in one network namespace only, so a job that has several [uses files](use_files).
//!
//! No call here blocks or raises `SIGPIPE`.

use std::fs::Permissions;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::sync::{Mutex, OnceLock};

use crate::descriptor::lift;
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
const AT_ONCE: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);

static FILES: OnceLock<Files> = OnceLock::new();

/// The names that a process has made in the file system.
struct Files {
    pid: u32,
    names: Mutex<Vec<String>>,
}

/// Puts names in the file system from now on. They are removed when the process exits.
pub fn use_files() {
    FILES.get_or_init(|| Files { pid: std::process::id(), names: Mutex::default() });
}

/// The lowest number runs last: peers need the names until this process has left its job, in another destructor.
#[used]
#[unsafe(link_section = ".fini_array.00101")]
static REMOVE_ALL: extern "C" fn() = remove_all;

extern "C" fn remove_all() {
    let files = FILES.get().filter(|files| files.pid == std::process::id());
    let Some(Ok(names)) = files.map(|files| files.names.lock()) else { return };
    names.iter().for_each(|name| _ = std::fs::remove_file(path(name)));
}

fn path(name: &str) -> String {
    format!("/tmp/{name}")
}

fn address(name: &str) -> Result<SocketAddrUnix, Errno> {
    match FILES.get() {
        Some(_) => SocketAddrUnix::new(path(name)),
        None => SocketAddrUnix::new_abstract_name(name.as_bytes()),
    }
}

/// A socket with no name.
pub fn unbound() -> io::Result<UnixDatagram> {
    lift(net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, FLAGS, None)?.into())
}

/// A socket that receives under `name`.
pub fn bind(name: &str) -> io::Result<UnixDatagram> {
    let socket = unbound()?;
    net::bind(&socket, &address(name)?)?;
    if let Some(Ok(mut names)) = FILES.get().map(|files| files.names.lock()) {
        names.push(name.into());
        // As open as an abstract name, whatever the umask, and whichever user a peer becomes.
        std::fs::set_permissions(path(name), Permissions::from_mode(0o666))?;
    }
    Ok(socket)
}

/// Two connected sockets, each of which reads as empty once the other is closed.
pub fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let (near, far) = net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None)?;
    Ok((lift(near)?, lift(far)?))
}

/// Whether a socket has `name`. It is sent nothing. In doubt the answer is yes.
pub fn is_bound(name: &str) -> bool {
    let Ok(probe) = unbound() else { return true };
    let connected = address(name).and_then(|address| net::connect(&probe, &address));
    !matches!(connected, Err(Errno::CONNREFUSED | Errno::NOENT))
}

/// Sends one datagram, without waiting.
pub fn send(socket: &UnixDatagram, to: &str, bytes: &[u8]) -> io::Result<usize> {
    Ok(net::sendto(socket, bytes, AT_ONCE, &address(to)?)?)
}

/// Sends `bytes` and a copy of `file` to a name, or else to the other end of a pair.
pub fn send_file(
    socket: BorrowedFd<'_>,
    to: Option<&str>,
    bytes: &[u8],
    file: BorrowedFd<'_>,
) -> io::Result<()> {
    let (mut space, files) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [file]);
    let (bytes, mut control) = ([IoSlice::new(bytes)], SendAncillaryBuffer::new(&mut space));
    control.push(SendAncillaryMessage::ScmRights(&files));
    match to {
        Some(name) => net::sendmsg_addr(socket, &address(name)?, &bytes, &mut control, AT_ONCE)?,
        None => net::sendmsg(socket, &bytes, &mut control, AT_ONCE)?,
    };
    Ok(())
}

/// Receives a message's bytes, and its file if it has one and this process has a descriptor to spare.
pub fn receive_file(socket: BorrowedFd<'_>, bytes: &mut [u8]) -> io::Result<(usize, Option<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut control, flags) =
        (RecvAncillaryBuffer::new(&mut space), RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC);
    let received = net::recvmsg(socket, &mut [IoSliceMut::new(bytes)], &mut control, flags)?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    Ok((received.bytes, file.and_then(|file| lift(file).ok())))
}
