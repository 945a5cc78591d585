//! Requests and replies on a PMI-1 socket, shared by a rank's threads.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::sync::Mutex;

use super::socket::Socket;
use crate::wire::Message;
use crate::{Error, Result};

pub(super) struct Connection {
    pub socket: Socket,
    /// Held from a request to its reply.
    input: Mutex<Input>,
}

#[derive(Default)]
struct Input {
    unread: Vec<u8>,
    /// The requests for the barriers that are not over. Only the first has been sent, and its end may arrive while
    /// the reply to another request is awaited.
    barriers: VecDeque<Message>,
    /// What Halyard's launcher has said unasked.
    notices: Vec<Message>,
}

impl Connection {
    pub fn new(socket: impl Into<OwnedFd>) -> Result<Connection> {
        Ok(Connection { socket: Socket::new(socket)?, input: Mutex::default() })
    }

    /// Sends `request` and waits for a reply called `expected`.
    pub fn call(&self, request: &[Message], expected: &str) -> Result<Message> {
        let mut input = self.input.lock().unwrap();
        request.iter().try_for_each(|message| self.send(message))?;
        loop {
            match self.receive(&mut input, -1)? {
                Some(reply) if reply.command() == expected => return Ok(reply),
                Some(reply) => self.set_aside(&mut input, reply)?,
                None => {}
            }
        }
    }

    pub fn begin_barrier(&self, request: Message) -> Result<()> {
        let mut input = self.input.lock().unwrap();
        if input.barriers.is_empty() {
            self.send(&request)?;
        }
        input.barriers.push_back(request);
        Ok(())
    }

    /// The answer is no while another thread is in a call.
    pub fn is_barrier_over(&self) -> Result<bool> {
        let Ok(mut input) = self.input.try_lock() else { return Ok(false) };
        while !input.barriers.is_empty()
            && let Some(message) = self.receive(&mut input, 0)?
        {
            self.set_aside(&mut input, message)?;
        }
        Ok(input.barriers.is_empty())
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
            self.set_aside(&mut input, message)?;
        }
        Ok(std::mem::take(&mut input.notices))
    }

    pub fn send(&self, message: &Message) -> Result<()> {
        self.socket.send(message.to_string().as_bytes())
    }

    fn receive(&self, input: &mut Input, timeout_ms: i32) -> Result<Option<Message>> {
        loop {
            if let Some((message, len)) = Message::parse(&input.unread)? {
                input.unread.drain(..len);
                return Ok(Some(message));
            }
            let mut chunk = [0u8; 2048];
            match self.socket.receive(&mut chunk, timeout_ms)? {
                0 => return Ok(None),
                len => input.unread.extend_from_slice(&chunk[..len]),
            }
        }
    }

    /// Keeps a message that is not the reply to a request.
    fn set_aside(&self, input: &mut Input, reply: Message) -> Result<()> {
        if reply.command() == crate::watch::COMMAND {
            input.notices.push(reply);
            return Ok(());
        }
        if reply.command() != "barrier_out" || !reply.succeeded() {
            return Err(Error::new(format!("the launcher answered `{}`", reply.to_string().trim_end())));
        }
        input.barriers.pop_front();
        input.barriers.front().map_or(Ok(()), |next| self.send(next))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn the_end_of_a_barrier_counts_even_if_another_call_read_it() {
        let (ours, mut launcher) = UnixStream::pair().unwrap();
        let connection = Connection::new(ours).unwrap();
        for _ in 0..2 {
            connection.begin_barrier(Message::new("barrier_in")).unwrap();
            assert_eq!(connection.is_barrier_over(), Ok(false));
            launcher.write_all(b"cmd=barrier_out\ncmd=get_result value=1\n").unwrap();
            connection.call(&[Message::new("get")], "get_result").unwrap();
            assert_eq!(connection.is_barrier_over(), Ok(true));
        }
    }
}
