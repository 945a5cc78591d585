//! Hands each active message to its window.
//!
//! Those of all windows travel in one context and name their window, so a poll makes one probe however many
//! windows are open. A window's name is its own context, which never comes back.

use std::collections::VecDeque;
use std::sync::Arc;

use halyard_btl::PeerId;
use halyard_datatype::Buffer;
use halyard_pml::{ContextId, Pattern, Pml, RequestId, Retention};
use hashbrown::HashMap;

use crate::errand::{self, ACTIVE_MESSAGES, Reading};
use crate::{Driver, Window};

/// A process's windows.
pub struct Dispatcher<D> {
    /// `None` for one that is being made. Other members may have finished it already.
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
    bytes: Vec<u8>,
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
        self.listeners += usize::from(window.has_errands);
        self.windows.insert(window.context, Some(window));
    }

    /// Drops any message that is yet to come for the window with this context.
    pub fn close(&mut self, context: ContextId) {
        let window = self.windows.remove(&context).flatten();
        self.listeners -= usize::from(window.is_some_and(|window| window.has_errands));
    }

    /// Tells the windows of failures, and has them read their messages. True if any did.
    pub fn serve(&mut self, pml: &mut Pml) -> bool {
        if self.known_failures != pml.failures().len() {
            self.known_failures = pml.failures().len();
            self.windows.values().flatten().for_each(|window| window.note_failures(pml));
        }
        let pattern = Pattern::new(ACTIVE_MESSAGES, None, None);
        if self.listeners == 0 || (self.unread.is_empty() && pml.probe(pattern).is_none()) {
            return false;
        }
        while let Some((claimed, probed)) = pml.claim(pattern) {
            let mut bytes = vec![0; probed.len];
            // SAFETY: the queue keeps the bytes until the receive has ended.
            let receive = unsafe {
                pml.receive_claimed(claimed, Buffer::bytes(bytes.as_mut_ptr(), probed.len), Retention::Dereg)
            };
            let arrival = Arrival { from: probed.envelope.source.0 as usize, receive: Some(receive), bytes };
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
        // Of a row of answers for one window only the last is sent, since it implies the rest.
        let mut owed = None::<(&Arc<Window<D>>, usize, Vec<u8>)>;
        while let Some(arrival) = queue.front_mut() {
            if let Some(receive) = arrival.receive {
                let Some(completion) = pml.take(receive) else { break };
                arrival.receive = None;
                completion.error.inspect(|_| arrival.bytes.clear());
            }
            if let Some(window) = errand::addressee(&arrival.bytes).and_then(|it| windows.get(&it)) {
                let Some(window) = window else { break };
                match window.read_message(pml, arrival.from, &arrival.bytes) {
                    Reading::Postponed => break,
                    Reading::Done => {}
                    Reading::Answered(answer) => {
                        let earlier = owed.replace((window, arrival.from, answer));
                        if let Some((other, rank, answer)) = earlier.filter(|it| !Arc::ptr_eq(it.0, window)) {
                            other.answer(pml, rank, answer);
                        }
                    }
                }
            }
            queue.pop_front();
        }
        if let Some((window, rank, answer)) = owed {
            window.answer(pml, rank, answer);
        }
    }
}
