//! Hands each active message to its window.
//!
//! The messages of all windows travel in one context, so a poll makes one probe however many windows are open.
//! A message names its window by the window's own context, which is never reused.

use std::collections::VecDeque;
use std::sync::Arc;

use halyard_btl::PeerId;
use halyard_datatype::Buffer;
use halyard_pml::{ContextId, Pattern, Pml, RequestId, Retention};
use hashbrown::HashMap;

use crate::driver::Driver;
use crate::message::{CONTEXT, Kind, Message};
use crate::window::Window;

/// A process's windows.
pub struct Dispatcher<D> {
    /// `None` for one that is being made. Members that have finished making it may send to it already.
    windows: HashMap<ContextId, Option<Arc<Window<D>>>>,
    /// How many of them may be sent active messages.
    listeners: usize,
    /// What each peer has sent that is still to be read, in order.
    unread: HashMap<PeerId, VecDeque<Arrival>>,
    known_failures: usize,
}

struct Arrival {
    /// The sender's rank in the window.
    from: usize,
    /// `None` once all of it is here.
    receive: Option<RequestId>,
    message: Message,
}

impl<D> Default for Dispatcher<D> {
    fn default() -> Self {
        Self { windows: HashMap::new(), listeners: 0, unread: HashMap::new(), known_failures: 0 }
    }
}

impl<D: Driver> Dispatcher<D> {
    /// How many windows are open or being made.
    pub fn count(&self) -> usize {
        self.windows.len()
    }

    /// Holds back the messages for the window with this context until it is opened or closed.
    pub fn expect(&mut self, context: ContextId) {
        self.windows.insert(context, None);
    }

    /// Serves `window` from now on.
    pub fn open(&mut self, pml: &Pml, window: Arc<Window<D>>) {
        window.note_failures(pml);
        self.listeners += usize::from(window.uses_active_messages);
        self.windows.insert(window.context, Some(window));
    }

    /// Drops any message that is yet to come for the window with this context.
    pub fn close(&mut self, context: ContextId) {
        let window = self.windows.remove(&context).flatten();
        self.listeners -= usize::from(window.is_some_and(|window| window.uses_active_messages));
    }

    /// Tells the windows of failures, and has them read their messages. True if any did.
    pub fn serve(&mut self, pml: &mut Pml) -> bool {
        if self.known_failures != pml.failures().len() {
            self.known_failures = pml.failures().len();
            self.windows.values().flatten().for_each(|window| window.note_failures(pml));
        }
        let pattern = Pattern::new(CONTEXT, None, None);
        if self.listeners == 0 || (self.unread.is_empty() && pml.probe(pattern).is_none()) {
            return false;
        }
        while let Some((claimed, probed)) = pml.claim(pattern) {
            let mut message = Message::zeroed(probed.len);
            // SAFETY: the queue keeps the bytes until the receive has ended.
            let receive = unsafe {
                pml.receive_claimed(
                    claimed,
                    Buffer::bytes(message.as_mut_ptr(), probed.len),
                    Retention::Dereg,
                )
            };
            let arrival =
                Arrival { from: probed.envelope.source.0 as usize, receive: Some(receive), message };
            self.unread.entry(probed.peer).or_default().push_back(arrival);
        }
        let mut moved = false;
        self.unread.retain(|_, queue| {
            let before = queue.len();
            Self::read(&self.windows, pml, queue);
            moved |= queue.len() < before;
            !queue.is_empty()
        });
        moved
    }

    /// Reads one peer's messages until one has to wait.
    fn read(
        windows: &HashMap<ContextId, Option<Arc<Window<D>>>>,
        pml: &mut Pml,
        queue: &mut VecDeque<Arrival>,
    ) {
        // Of consecutive replies for one window only the last is sent, since it acknowledges the rest.
        let mut unsent = None::<(&Arc<Window<D>>, usize, Message)>;
        while let Some(Arrival { from, receive, message }) = queue.front_mut() {
            if let Some(request) = *receive {
                let Some(completion) = pml.take(request) else { break };
                *receive = None;
                completion.error.inspect(|_| *message = Message::default());
            }
            match message.header().and_then(|header| Some((header, windows.get(&{ header.window })?))) {
                Some((_, None)) => break,
                Some((header, Some(window))) if *from < window.size() => {
                    if header.kind() == Kind::Request {
                        let Some(reply) = window.execute_request(*from, header.sequence, message) else {
                            break;
                        };
                        let earlier = unsent.replace((window, *from, reply));
                        if let Some((other, rank, reply)) = earlier.filter(|it| !Arc::ptr_eq(it.0, window)) {
                            other.send_reply(pml, rank, reply);
                        }
                    } else {
                        window.read_reply(pml, *from, header, message);
                    }
                }
                // It is malformed, or its window has been closed.
                _ => {}
            }
            queue.pop_front();
        }
        if let Some((window, rank, reply)) = unsent {
            window.send_reply(pml, rank, reply);
        }
    }
}
