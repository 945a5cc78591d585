//! Passing output and PMI messages between the ranks and the link.

use halyard_pmi::wire::Message;

use super::Helper;
use crate::link::{ProcessId, Report, Stream};
use crate::os;

/// Enough reads to empty the largest pipe, and few enough that a busy writer cannot hold the helper.
const DRAINING_READS: usize = 17;

impl Helper {
    /// Returns whether there was any.
    pub(super) fn relay_output(&mut self, process: ProcessId, stream: Stream) -> bool {
        let Some(pipe) = self.ranks.get_mut(&process).map(|rank| &mut rank.outputs[stream as usize]) else {
            return false;
        };
        let mut bytes = Vec::new();
        pipe.take_if(|pipe| os::read_some(pipe, &mut bytes).is_none());
        if bytes.is_empty() {
            return false;
        }
        self.output_in_flight += bytes.len();
        self.link.send(&Report::Output { process, stream, bytes });
        true
    }

    /// Sends on a rank's last words, so that they come before the news of its end.
    pub(super) fn drain_output(&mut self, process: ProcessId) {
        for stream in [Stream::Output, Stream::Error] {
            (0..DRAINING_READS).all(|_| self.relay_output(process, stream));
        }
    }

    pub(super) fn relay_requests(&mut self, process: ProcessId) {
        let Some(rank) = self.ranks.get_mut(&process) else { return };
        let Some(mut pmi) = rank.pmi.take() else { return };
        let is_adopted = rank.is_adopted;
        let is_open = pmi.fill().is_some();
        let mut asked_for = rank.asked_for.take();
        loop {
            let (request, bytes): (_, Vec<u8>) = match Message::parse(&pmi.unread) {
                Ok(Some((request, len))) => (request, pmi.unread.drain(..len).collect()),
                Ok(None) => break,
                Err(error) => return self.link.send(&Report::Garbled { process, reason: error.to_string() }),
            };
            if let Some(reply) = self.known_values.get(&bytes) {
                pmi.send_bytes(reply);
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
        } else if is_adopted {
            self.report_exit(process, 0);
        }
    }

    pub(super) fn relay_reply(&mut self, process: ProcessId, bytes: Vec<u8>) {
        let Some(rank) = self.ranks.get_mut(&process) else { return };
        let Some(pmi) = &mut rank.pmi else { return };
        pmi.send_bytes(&bytes);
        if let Ok(Some((reply, _))) = Message::parse(&bytes)
            && let Some(request) = rank.asked_for.take_if(|_| reply.command() == "get_result")
            && reply.succeeded()
        {
            self.known_values.insert(request, bytes);
        }
    }
}
