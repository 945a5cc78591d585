//! Requests and replies on a PMI-1 socket, shared by a rank's threads.

use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::Mutex;

use crate::wire::Message;
use crate::{Error, Result};

pub(super) struct Connection {
    socket: OwnedFd,
    /// Held from a request to its reply.
    input: Mutex<Input>,
}

#[derive(Default)]
struct Input {
    unread: Vec<u8>,
    /// The end of a barrier, which may arrive while the reply to another request is awaited.
    barrier_ended: bool,
    /// What Halyard's launcher has said unasked.
    notices: Vec<Message>,
}

impl Connection {
    pub fn new(socket: OwnedFd) -> Connection {
        Connection { socket, input: Mutex::default() }
    }

    /// Sends `request` and waits for a reply called `expected`.
    pub fn call(&self, request: &[Message], expected: &str) -> Result<Message> {
        let mut input = self.input.lock().unwrap();
        request.iter().try_for_each(|message| self.send(message))?;
        loop {
            match self.receive(&mut input, -1)? {
                Some(reply) if reply.command() == expected => return Ok(reply),
                Some(reply) => input.set_aside(reply)?,
                None => {}
            }
        }
    }

    pub fn barrier(&self, mut meanwhile: Option<&mut dyn FnMut()>) -> Result<()> {
        let timeout_ms = if meanwhile.is_some() { 1 } else { -1 };
        let mut input = self.input.lock().unwrap();
        self.send(&Message::new("barrier_in"))?;
        while !std::mem::take(&mut input.barrier_ended) {
            if let Some(reply) = self.receive(&mut input, timeout_ms)? {
                input.set_aside(reply)?;
            } else if let Some(meanwhile) = &mut meanwhile {
                drop(input);
                meanwhile();
                input = self.input.lock().unwrap();
            }
        }
        Ok(())
    }

    /// Sends a message that has no reply.
    pub fn post(&self, message: &Message) -> Result<()> {
        let _input = self.input.lock().unwrap();
        self.send(message)
    }

    /// As [`post`](Self::post), unless another thread is in a call.
    pub fn try_post(&self, message: &Message) -> bool {
        self.input.try_lock().is_ok_and(|_input| self.send(message).is_ok())
    }

    /// The notices that have arrived. They stay for later if another thread is in a call.
    pub fn take_notices(&self) -> Result<Vec<Message>> {
        let Ok(mut input) = self.input.try_lock() else { return Ok(Vec::new()) };
        while let Some(message) = self.receive(&mut input, 0)? {
            input.set_aside(message)?;
        }
        Ok(std::mem::take(&mut input.notices))
    }

    pub fn descriptor(&self) -> RawFd {
        self.socket.as_raw_fd()
    }

    pub fn send(&self, message: &Message) -> Result<()> {
        let text = message.to_string();
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            // SAFETY: `rest` is readable for its length.
            let sent = unsafe {
                libc::send(self.socket.as_raw_fd(), rest.as_ptr().cast(), rest.len(), libc::MSG_NOSIGNAL)
            };
            match usize::try_from(sent) {
                Ok(sent) => rest = &rest[sent..],
                Err(_) => {
                    check_transient()?;
                    self.wait(libc::POLLOUT, -1);
                }
            }
        }
        Ok(())
    }

    /// Whether the socket became ready for `events` in time.
    pub fn wait(&self, events: i16, timeout_ms: i32) -> bool {
        let mut poll = libc::pollfd { fd: self.socket.as_raw_fd(), events, revents: 0 };
        // SAFETY: `poll` is one valid entry.
        unsafe { libc::poll(&mut poll, 1, timeout_ms) > 0 }
    }

    fn receive(&self, input: &mut Input, timeout_ms: i32) -> Result<Option<Message>> {
        loop {
            if let Some((message, len)) = Message::parse(&input.unread)? {
                input.unread.drain(..len);
                return Ok(Some(message));
            }
            if !self.wait(libc::POLLIN, timeout_ms) {
                return Ok(None);
            }
            let mut chunk = [0u8; 2048];
            // SAFETY: `chunk` is writable for its length.
            match unsafe { libc::read(self.socket.as_raw_fd(), chunk.as_mut_ptr().cast(), chunk.len()) } {
                0 => return Err(Error::new("the launcher closed its connection")),
                len @ 1.. => input.unread.extend_from_slice(&chunk[..len as usize]),
                _ => check_transient()?,
            }
        }
    }
}

impl Input {
    /// Keeps a message that is not the reply to a request.
    fn set_aside(&mut self, reply: Message) -> Result<()> {
        if reply.command() == crate::watch::COMMAND {
            self.notices.push(reply);
            return Ok(());
        }
        if reply.command() != "barrier_out" || !reply.succeeded() {
            return Err(Error::new(format!("the launcher answered `{}`", reply.to_string().trim_end())));
        }
        self.barrier_ended = true;
        Ok(())
    }
}

/// Passes if the system call that just failed may be tried again.
fn check_transient() -> Result<()> {
    let error = std::io::Error::last_os_error();
    match error.kind() {
        ErrorKind::Interrupted | ErrorKind::WouldBlock => Ok(()),
        _ => Err(Error::new(format!("the connection to the launcher broke: {error}"))),
    }
}
