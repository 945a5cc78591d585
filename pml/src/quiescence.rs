//! Detecting that every rank of the job waits and no frame is in flight, with a token that goes round the ranks.
//!
//! Each rank adds its count of frames as it passes the token on. One that computes does not poll, and so keeps
//! the token. If two rounds bring back the same sum, every rank has polled in between and nothing has moved.

use halyard_btl::PeerId;

use crate::state::{Core, Idle, Quiescence, Work};
use crate::wire::{self, Control};

impl Core {
    /// Starts a round, unless one is under way. A rank that died may have taken the token with it.
    pub(crate) fn send_token(&mut self) {
        let losses = self.failures.len();
        if self.quiescence.token.replace(losses) != Some(losses) {
            self.pass_token(self.quiescence.me, Idle::Blocked, 0);
        }
    }

    pub(crate) fn receive_token(&mut self, token: Control) -> Option<()> {
        let (owner, state) = (PeerId(token.send), &mut self.quiescence);
        let idle = if token.receive == Idle::Blocked as u32 { Idle::Blocked } else { Idle::Polling };
        state.covers(owner).then_some(())?;
        state.token_frames += 1;
        if owner == state.me {
            state.verdict = (state.last_sum.replace(token.bytes) == Some(token.bytes)).then_some(idle);
            state.token = None;
        } else {
            self.pass_token(owner, idle, token.bytes);
        }
        Some(())
    }

    fn pass_token(&mut self, owner: PeerId, idle: Idle, sum: u64) {
        let Quiescence { me, job_size, token_frames, .. } = self.quiescence;
        let mut ahead = (1..=job_size).map(|distance| PeerId((me.0 + distance) % job_size));
        let next = ahead.find(|&peer| peer == owner || !self.has_failed(peer)).unwrap_or(owner);
        let token = Control {
            bytes: sum.wrapping_add(self.traffic()).wrapping_sub(token_frames),
            ..Control::new(wire::TOKEN, owner.0, idle.min(self.quiescence.own_idleness()) as u32)
        };
        self.quiescence.token_frames += 1;
        self.enqueue(next, Work::Frame(token));
    }
}
