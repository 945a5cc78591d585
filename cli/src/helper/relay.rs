//! Passing output and PMI messages between the ranks and the link.

use halyard_pmi::wire::Message;

use super::Helper;
use crate::link::{ProcessId, Report, Stream};
use crate::os;

/// Enough to empty the largest pipe, and little enough that a busy writer cannot hold the helper.
const MAX_DRAINED: usize = 1 << 20;

impl Helper {
    /// Returns how many bytes there were.
    pub(super) fn relay_output(&mut self, process: ProcessId, stream: Stream) -> usize {
        let Some(rank) = self.ranks.get_mut(&process) else { return 0 };
        let mut bytes = Vec::new();
        if let Some(pipe) =
            rank.outputs[stream as usize].take_if(|pipe| os::read_some(pipe, &mut bytes).is_none())
        {
            self.outputs[stream as usize].remove(pipe);
            self.forget_if_silent(process);
        }
        let len = bytes.len();
        if len > 0 {
            self.output_in_flight += len;
            self.link.send(&Report::Output { process, stream, bytes });
        }
        len
    }

    /// Forwards a rank's remaining output, so that it arrives before the report of its exit.
    pub(super) fn drain_output(&mut self, process: ProcessId) {
        for stream in [Stream::Output, Stream::Error] {
            let mut drained = 0;
            while drained < MAX_DRAINED
                && let len @ 1.. = self.relay_output(process, stream)
            {
                drained += len;
            }
        }
    }

    pub(super) fn relay_requests(&mut self, process: ProcessId) {
        let Some(rank) = self.ranks.get_mut(&process) else { return };
        let Some(mut pmi) = rank.pmi.take() else { return };
        let (is_adopted, known_values) = (rank.is_adopted, rank.known_values.clone());
        let is_open = pmi.fill().is_some();
        let mut asked_for = rank.asked_for.take();
        loop {
            let (request, bytes): (_, Vec<u8>) = match Message::parse(&pmi.unread) {
                Ok(Some((request, len))) => (request, pmi.unread.drain(..len).collect()),
                Ok(None) => break,
                Err(error) => {
                    self.requests.remove(pmi);
                    return self.link.send(&Report::Garbled { process, reason: error.to_string() });
                }
            };
            if let Some(reply) = known_values.borrow().get(&bytes) {
                pmi.send_bytes(reply);
                self.answered.insert(process);
                continue;
            }
            match request.command() {
                "get" => asked_for = Some(bytes.clone()),
                "abort" => self.drain_output(process),
                _ => {}
            }
            self.link.send(&Report::Pmi { process, bytes });
        }
        if let Some(rank) = self.ranks.get_mut(&process).filter(|_| is_open) {
            (rank.pmi, rank.asked_for) = (Some(pmi), asked_for);
            return;
        }
        self.requests.remove(pmi);
        if is_adopted {
            self.report_exit(process, 0);
        }
    }

    pub(super) fn relay_reply(&mut self, process: ProcessId, bytes: Vec<u8>) {
        let Some(rank) = self.ranks.get_mut(&process) else { return };
        let Some(pmi) = &mut rank.pmi else { return };
        pmi.send_bytes(&bytes);
        self.answered.insert(process);
        if let Ok(Some((reply, _))) = Message::parse(&bytes)
            && let Some(request) = rank.asked_for.take_if(|_| reply.command() == "get_result")
            && reply.succeeded()
        {
            rank.known_values.borrow_mut().insert(request, bytes);
        }
    }
}
