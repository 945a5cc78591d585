//! How both ends of a new connection prove to know the called job's secret, without sending it.
//!
//! ```text
//! caller                                   called
//!   Hello: both names, a nonce, a seal  ->          a stranger gets no byte in return
//!                  <-  Challenge: a nonce, a seal   the caller knows who answered
//!   Proof: a seal over both nonces      ->          the hello was no replay
//!                  <-  Verdict
//! ```
//!
//! A seal is an HMAC-SHA-256. Every message has a fixed size, the largest 96 bytes.

use halyard_host::secret::seals_match;
use hmac_sha256::HMAC;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{ProcessName, Secret};

/// "Halyard" and the format's number. A host of the other byte order reads it backwards.
const MAGIC: [u8; 8] = u64::from_le_bytes(*b"Halyard1").to_ne_bytes();

/// Random bytes that are used once.
pub type Nonce = [u8; 32];
/// The caller's last message.
pub type Proof = [u8; 32];

/// The caller's first message.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Hello {
    magic: [u8; 8],
    /// Who claims to call.
    pub from: ProcessName,
    to: ProcessName,
    nonce: Nonce,
    seal: [u8; 32],
}

/// The answer to a [`Hello`].
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Challenge {
    nonce: Nonce,
    seal: [u8; 32],
}

/// What the called process decides about a caller that has proved itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Verdict {
    /// Frames follow.
    Welcome = 1,
    /// Both sides called, and the other connection is kept.
    Crossed,
    /// The called process has said goodbye.
    Goodbye,
    /// The called process has given the caller up for lost.
    Lost,
    /// The called process has no descriptor to spare.
    Exhausted,
}

impl Verdict {
    pub fn parse(byte: u8) -> Option<Self> {
        let all = [Self::Welcome, Self::Crossed, Self::Goodbye, Self::Lost, Self::Exhausted];
        all.into_iter().find(|verdict| *verdict as u8 == byte)
    }
}

impl Hello {
    pub fn new(from: ProcessName, to: ProcessName, nonce: Nonce, secret: &Secret) -> Self {
        let hello = Self { magic: MAGIC, from, to, nonce, seal: [0; 32] };
        Self { seal: hello.seal(b'H', &nonce, secret), ..hello }
    }

    /// For the called process `me`: the answer to a genuine hello, and the proof that must follow.
    pub fn challenge(&self, me: ProcessName, nonce: Nonce, secret: &Secret) -> Option<(Challenge, Proof)> {
        let genuine = self.magic == MAGIC
            && self.to == me
            && self.from != me
            && seals_match(&self.seal, &self.seal(b'H', &self.nonce, secret));
        genuine.then(|| {
            (Challenge { nonce, seal: self.seal(b'C', &nonce, secret) }, self.seal(b'P', &nonce, secret))
        })
    }

    /// For the caller: its proof, if the challenge comes from the process that it called.
    pub fn prove(&self, challenge: &Challenge, secret: &Secret) -> Option<Proof> {
        seals_match(&challenge.seal, &self.seal(b'C', &challenge.nonce, secret))
            .then(|| self.seal(b'P', &challenge.nonce, secret))
    }

    /// `step` keeps the seal of one message from serving as that of another.
    fn seal(&self, step: u8, nonce: &Nonce, secret: &Secret) -> [u8; 32] {
        let mut mac = HMAC::new(secret.0);
        for part in [&[step], &self.magic[..], self.from.as_bytes(), self.to.as_bytes(), &self.nonce, nonce] {
            mac.update(part);
        }
        mac.finalize()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALLER: ProcessName = ProcessName { job: 1, rank: 0 };
    const CALLED: ProcessName = ProcessName { job: 1, rank: 1 };
    const SECRET: Secret = Secret([7; 32]);

    #[test]
    fn a_proof_holds_for_one_challenge_only() {
        let hello = Hello::new(CALLER, CALLED, [1; 32], &SECRET);
        let (challenge, expected) = hello.challenge(CALLED, [2; 32], &SECRET).unwrap();
        assert_eq!(hello.prove(&challenge, &SECRET), Some(expected));
        assert_ne!(hello.challenge(CALLED, [3; 32], &SECRET).unwrap().1, expected);
        assert_ne!(challenge.seal, expected);
        assert!(Hello::new(CALLER, CALLED, [4; 32], &SECRET).prove(&challenge, &SECRET).is_none());
    }

    #[test]
    fn another_secret_another_rank_or_any_changed_byte_is_refused() {
        let hello = Hello::new(CALLER, CALLED, [1; 32], &SECRET);
        assert!(hello.challenge(CALLED, [2; 32], &Secret([8; 32])).is_none());
        assert!(hello.challenge(ProcessName { job: 1, rank: 2 }, [2; 32], &SECRET).is_none());
        let (challenge, _) = hello.challenge(CALLED, [2; 32], &SECRET).unwrap();
        for at in 0..size_of::<Hello>() {
            let (mut changed_hello, mut changed_challenge) = (hello, challenge);
            changed_hello.as_mut_bytes()[at] ^= 1;
            changed_challenge.as_mut_bytes()[at % size_of::<Challenge>()] ^= 1;
            assert!(changed_hello.challenge(CALLED, [2; 32], &SECRET).is_none());
            assert!(hello.prove(&changed_challenge, &SECRET).is_none());
        }
    }

    #[test]
    fn an_echo_of_the_hello_is_no_challenge() {
        let hello = Hello::new(CALLER, CALLED, [1; 32], &SECRET);
        assert!(hello.prove(&Challenge { nonce: hello.nonce, seal: hello.seal }, &SECRET).is_none());
    }
}
