//! The system calls: non-blocking sockets that an epoll set watches. None raises `SIGPIPE` or survives `exec`.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use halyard_host::descriptor::{Identity, adopt, lift};
use socket2::{Domain, TcpKeepalive, Type};
use zerocopy::{FromBytes, IntoBytes};

use crate::PeerId;

/// Caps the kernel's back-off between retransmissions and between window probes. Since Linux 6.15.
const TCP_RTO_MAX_MS: libc::c_int = 44;

/// The most that is copied at a time for pages which the kernel refuses.
const BOUNCE_LEN: usize = 64 << 10;

/// A system call's result, or the error that it set.
fn checked<T: TryInto<usize>>(result: T) -> io::Result<usize> {
    result.try_into().map_err(|_| io::Error::last_os_error())
}

/// True if `error` says that the process or the system is out of descriptors.
pub fn is_exhaustion(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

/// True if the kernel met a protected page. A plain copy raises `SIGSEGV` there, which the program may serve.
fn is_fault(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EFAULT)
}

/// `error` in words, with the remedy if it has one.
pub fn explain(error: &io::Error) -> String {
    let remedy = "; TCP needs a descriptor for each peer, so raise the limit with `ulimit -n`";
    format!("{error}{}", if is_exhaustion(error) { remedy } else { "" })
}

/// How many callers the kernel keeps waiting for each listener. It ignores further ones, who then time out.
pub fn accept_queue_len() -> usize {
    let setting = std::fs::read_to_string("/proc/sys/net/core/somaxconn");
    setting.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(libc::SOMAXCONN as usize)
}

/// What a watched socket is for. An event may be stale, so its handler must bear finding nothing to do.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Listener,
    Caller(usize),
    Attempt(PeerId, usize),
    Link(PeerId),
}

impl Role {
    fn encode(self) -> u64 {
        let (kind, index) = match self {
            Self::Listener => (0, 0),
            Self::Caller(index) => (1, index as u32),
            Self::Link(peer) => (2, peer.0),
            Self::Attempt(peer, attempt) => (3 + attempt as u64, peer.0),
        };
        kind << 32 | u64::from(index)
    }

    fn decode(word: u64) -> Self {
        match (word >> 32, word as u32) {
            (0, _) => Self::Listener,
            (1, index) => Self::Caller(index as usize),
            (2, peer) => Self::Link(PeerId(peer)),
            (kind, peer) => Self::Attempt(PeerId(peer), kind as usize - 3),
        }
    }
}

/// One socket's readiness.
pub struct Ready {
    pub role: Role,
    /// Also true after an error or a hang-up, which a read reveals.
    pub readable: bool,
    pub writable: bool,
}

/// An epoll set.
#[derive(Clone)]
pub struct Poller(Arc<OwnedFd>);

impl Poller {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call takes no pointer, and makes a descriptor that nothing else owns.
        Ok(Self(Arc::new(unsafe { adopt(libc::epoll_create1(libc::EPOLL_CLOEXEC)) }?)))
    }

    /// Readable while any watched socket is ready.
    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// A descriptor that serves only to take up a place in the table.
    pub fn placeholder(&self) -> io::Result<OwnedFd> {
        lift(self.0.try_clone()?)
    }

    /// Some of the sockets that are ready now. The others come first next time.
    pub fn ready<'a>(
        &self,
        room: &'a mut [MaybeUninit<libc::epoll_event>],
    ) -> impl Iterator<Item = Ready> + use<'a> {
        // SAFETY: the kernel writes at most `room.len()` events.
        let count =
            unsafe { libc::epoll_wait(self.descriptor(), room.as_mut_ptr().cast(), room.len() as i32, 0) };
        room[..count.max(0) as usize].iter().map(|event| {
            // SAFETY: the kernel wrote the first `count` events.
            let libc::epoll_event { events, u64: word } = unsafe { event.assume_init() };
            let out = libc::EPOLLOUT as u32;
            Ready { role: Role::decode(word), readable: events & !out != 0, writable: events & out != 0 }
        })
    }

    fn control(&self, action: i32, socket: RawFd, role: Role, writes: bool) -> io::Result<()> {
        // A listener speaks once for each caller, so that one who cannot be accepted yet causes no spinning.
        let edge = if matches!(role, Role::Listener) { libc::EPOLLET } else { 0 };
        let events = (libc::EPOLLIN | edge | if writes { libc::EPOLLOUT } else { 0 }) as u32;
        let mut event = libc::epoll_event { events, u64: role.encode() };
        // SAFETY: `event` is valid during the call.
        checked(unsafe { libc::epoll_ctl(self.descriptor(), action, socket, &mut event) }).map(drop)
    }
}

/// A socket that is watched for input for as long as it lives.
pub struct Socket {
    inner: socket2::Socket,
    poller: Poller,
}

impl Socket {
    fn watched(inner: socket2::Socket, poller: &Poller, role: Role) -> io::Result<Self> {
        poller.control(libc::EPOLL_CTL_ADD, inner.as_raw_fd(), role, false)?;
        Ok(Self { inner, poller: poller.clone() })
    }

    /// The kernel probes a silent peer, and gives up after `timeout`. Accepted sockets inherit this.
    fn open(address: SocketAddr, timeout: Duration) -> io::Result<socket2::Socket> {
        let socket =
            lift(socket2::Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?)?;
        socket.set_tcp_nodelay(true)?;
        if address.ip().is_loopback() {
            // Nothing congests here, and the pacing of a default such as BBR only delays. Anyone may pick Reno.
            let _ = socket.set_tcp_congestion(b"reno");
        }
        let interval = (timeout.as_secs() / 5).max(1);
        let probes = (timeout.as_secs().div_ceil(interval) - 1) as u32;
        let interval = Duration::from_secs(interval);
        socket.set_tcp_keepalive(
            &TcpKeepalive::new().with_time(interval).with_interval(interval).with_retries(probes),
        )?;
        socket.set_tcp_user_timeout(Some(timeout))?;
        Ok(socket)
    }

    /// Listens on a free port of `ip`.
    pub fn listen(ip: IpAddr, poller: &Poller, timeout: Duration) -> io::Result<(Self, SocketAddr)> {
        let socket = Self::open((ip, 0).into(), timeout)?;
        socket.bind(&SocketAddr::new(ip, 0).into())?;
        // Callers queue here while this process computes, so the queue is as long as the system allows.
        socket.listen(i32::MAX)?;
        let address = socket.local_addr()?.as_socket().ok_or(ErrorKind::AddrNotAvailable)?;
        Ok((Self::watched(socket, poller, Role::Listener)?, address))
    }

    pub fn accept(&self, role: Role) -> io::Result<Self> {
        let (socket, _) = self.inner.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)?;
        Self::watched(lift(socket)?, &self.poller, role)
    }

    pub fn identity(&self) -> Identity {
        Identity::of(&self.inner)
    }

    /// True if a caller, data or an error waits.
    pub fn has_input(&self) -> bool {
        let mut entry = libc::pollfd { fd: self.inner.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the kernel is given one valid entry.
        unsafe { libc::poll(&mut entry, 1, 0) > 0 }
    }

    /// Starts to connect. Writes would block until the connection stands.
    pub fn dial(address: SocketAddr, poller: &Poller, role: Role, timeout: Duration) -> io::Result<Self> {
        let socket = Self::open(address, timeout)?;
        match socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
            _ => Self::watched(socket, poller, role),
        }
    }

    /// Changes the socket's role, and whether room for writing is an event.
    pub fn watch(&self, role: Role, writes: bool) {
        self.poller
            .control(libc::EPOLL_CTL_MOD, self.inner.as_raw_fd(), role, writes)
            .expect("changing a watched socket needs no resources");
    }

    /// Readies the socket for frames. The user time-out ends here, because the kernel applies it also to
    /// a healthy peer whose buffers stay full; [`is_cut_off`](Self::is_cut_off) takes its place.
    pub fn establish(&self, peer: PeerId, timeout: Duration) {
        self.watch(Role::Link(peer), false);
        // These fail only on a broken socket, which a read reveals, or on a kernel without the option.
        let _ = self.inner.set_tcp_user_timeout(None);
        let longest_pause = (timeout.as_millis() / 10).clamp(1000, 120_000) as libc::c_int;
        // SAFETY: the kernel reads one `int`.
        unsafe {
            let value = (&raw const longest_pause).cast();
            libc::setsockopt(self.inner.as_raw_fd(), libc::IPPROTO_TCP, TCP_RTO_MAX_MS, value, 4);
        }
    }

    /// The other end's address, for messages.
    pub fn remote(&self) -> Option<SocketAddr> {
        self.inner.peer_addr().ok()?.as_socket()
    }

    /// Reads up to `len` bytes, which is at least 1. Gives 0 if there are none yet; the stream's end is an error.
    ///
    /// # Safety
    /// `place` must be writable for `len` bytes.
    #[inline]
    pub unsafe fn read(&self, place: *mut u8, len: usize) -> io::Result<usize> {
        // SAFETY: the caller vouches for the range.
        unsafe {
            match self.receive(place, len) {
                Err(error) if is_fault(&error) => self.read_by_copy(place, len),
                result => result,
            }
        }
    }

    /// # Safety
    /// As for [`read`](Self::read).
    #[cold]
    unsafe fn read_by_copy(&self, place: *mut u8, len: usize) -> io::Result<usize> {
        let mut bounce = Vec::<u8>::with_capacity(len.min(BOUNCE_LEN));
        // SAFETY: the bounce buffer has that room, and the caller vouches for `place`.
        unsafe {
            let count = self.receive(bounce.as_mut_ptr(), len.min(BOUNCE_LEN))?;
            place.copy_from_nonoverlapping(bounce.as_ptr(), count);
            Ok(count)
        }
    }

    /// # Safety
    /// As for [`read`](Self::read).
    #[inline]
    unsafe fn receive(&self, place: *mut u8, len: usize) -> io::Result<usize> {
        // SAFETY: the caller vouches for the range.
        match checked(unsafe { libc::recv(self.inner.as_raw_fd(), place.cast(), len, 0) }) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            result => unless_busy(result),
        }
    }

    /// Ends both directions. What has arrived can still be read.
    pub fn shut_down(&self) {
        let _ = self.inner.shutdown(std::net::Shutdown::Both);
    }

    /// Writes as much of `pieces` as fits, which may be nothing.
    ///
    /// # Safety
    /// The pieces must be readable.
    #[inline]
    pub unsafe fn write(&self, pieces: &[libc::iovec]) -> io::Result<usize> {
        match self.send(pieces) {
            // SAFETY: the caller's promise.
            Err(error) if is_fault(&error) => unsafe { self.write_by_copy(pieces) },
            result => result,
        }
    }

    /// # Safety
    /// As for [`write`](Self::write).
    #[cold]
    unsafe fn write_by_copy(&self, pieces: &[libc::iovec]) -> io::Result<usize> {
        let (mut bounce, mut filled) = (Vec::<u8>::with_capacity(BOUNCE_LEN), 0);
        for piece in pieces {
            let len = piece.iov_len.min(BOUNCE_LEN - filled);
            // SAFETY: the bounce buffer has that room, and the caller vouches for the piece.
            unsafe { bounce.as_mut_ptr().add(filled).copy_from_nonoverlapping(piece.iov_base.cast(), len) };
            filled += len;
        }
        self.send(&[piece(bounce.as_ptr(), filled)])
    }

    #[inline]
    fn send(&self, pieces: &[libc::iovec]) -> io::Result<usize> {
        let socket = self.inner.as_raw_fd();
        // SAFETY: the kernel only reads the pieces, and refuses unmapped ones. Zeros make a valid `msghdr`.
        unless_busy(checked(unsafe {
            if let [piece] = pieces {
                libc::send(socket, piece.iov_base, piece.iov_len, libc::MSG_NOSIGNAL)
            } else {
                let mut message: libc::msghdr = std::mem::zeroed();
                (message.msg_iov, message.msg_iovlen) = (pieces.as_ptr().cast_mut(), pieces.len() as _);
                libc::sendmsg(socket, &message, libc::MSG_NOSIGNAL)
            }
        }))
    }

    /// Writes a handshake message, which always fits whole. False if the connection does not stand yet.
    pub fn say(&self, message: &[u8]) -> io::Result<bool> {
        match self.send(&[piece(message.as_ptr(), message.len())])? {
            0 => Ok(false),
            written if written == message.len() => Ok(true),
            _ => Err(ErrorKind::WriteZero.into()),
        }
    }

    /// Collects a handshake message in `heard`, reading nothing past its end.
    pub fn hear<T: FromBytes + IntoBytes>(&self, heard: &mut Vec<u8>) -> io::Result<Option<T>> {
        let mut room = T::new_zeroed();
        let room = &mut room.as_mut_bytes()[heard.len()..];
        // SAFETY: `room` is a slice.
        let count = unsafe { self.read(room.as_mut_ptr(), room.len()) }?;
        heard.extend_from_slice(&room[..count]);
        Ok(T::read_from_bytes(heard).ok().inspect(|_| heard.clear()))
    }

    /// True if the peer's kernel holds all that was written. Until then, closing could discard some.
    pub fn is_delivered(&self) -> bool {
        let mut unacknowledged: libc::c_int = 0;
        // SAFETY: the kernel writes one `int`.
        unsafe { libc::ioctl(self.inner.as_raw_fd(), libc::TIOCOUTQ, &mut unacknowledged) };
        unacknowledged == 0
    }

    /// True if the peer's kernel has been silent for `timeout` although this one asked repeatedly. A
    /// stopped or computing peer's kernel answers every retransmission and window probe.
    pub fn is_cut_off(&self, timeout: Duration) -> bool {
        let mut len = size_of::<libc::tcp_info>() as libc::socklen_t;
        // SAFETY: zeros make a valid `tcp_info`, and the kernel writes at most `len` bytes of it.
        let info = unsafe {
            let mut info: libc::tcp_info = std::mem::zeroed();
            let socket = self.inner.as_raw_fd();
            libc::getsockopt(socket, libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut len);
            info
        };
        let silence = info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv);
        let asked =
            info.tcpi_probes >= 2 || (info.tcpi_retransmits >= 2 && info.tcpi_last_data_sent < silence);
        asked && u128::from(silence) >= timeout.as_millis()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // Closing alone would leave the socket open, and in the set, while a forked child holds it.
        self.shut_down();
        let _ = self.poller.control(libc::EPOLL_CTL_DEL, self.inner.as_raw_fd(), Role::Listener, false);
    }
}

/// One range of a write.
#[inline]
pub fn piece(start: *const u8, len: usize) -> libc::iovec {
    libc::iovec { iov_base: start.cast_mut().cast(), iov_len: len }
}

#[inline]
fn unless_busy(result: io::Result<usize>) -> io::Result<usize> {
    match result {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EINTR)) => Ok(0),
        result => result,
    }
}
