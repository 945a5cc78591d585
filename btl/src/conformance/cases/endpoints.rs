//! Cases on the endpoint's gate, on goodbyes and on losses.

use std::time::Duration;

use super::one_sided::{Memory, Operation};
use super::sends::{assert_numbered, flood, large_payload, saturate, try_numbered};
use crate::conformance::{Fixture, Job};
use crate::{Access, EndpointState, Outcome, PeerId};

/// Long enough for a module to report something that it should not.
const A_WHILE: Duration = Duration::from_millis(200);

/// Checks that rank 0 can start nothing towards `peer`, whose memory `remote` is.
#[track_caller]
fn assert_shut(job: &mut Job, peer: usize, remote: &Memory) {
    assert_eq!(job[0].try_send(peer, b"x", &[]), Outcome::Failed);
    let local = Memory::new(&mut job[0], 8, Access::LOCAL_WRITE);
    for operation in Operation::ALL {
        let outcome = operation.try_once(&mut job[0], peer, local.transfer(0, remote.at(0), 8));
        assert_eq!(outcome, Outcome::Failed, "{operation:?}");
    }
    local.release(&mut job[0]);
}

/// Send, put, get and atomic on an idle endpoint each answer retry and set off the connection.
pub fn every_operation_starts_the_connection(fixture: Fixture) {
    let lazy = fixture.connects_lazily;
    let Some(mut job) = fixture.several(5) else { return };
    let local = Memory::new(&mut job[0], 8, Access::LOCAL_WRITE);
    let offered = Operation::offered(&job).into_iter().map(Some);
    for (peer, operation) in (1..).zip(offered.chain([None])) {
        let remote = Memory::new(&mut job[peer], 8, Memory::SHARED);
        let state = |job: &Job| job[0].btl.state(PeerId(peer as u32));
        assert!(!lazy || state(&job) == EndpointState::Idle);
        let outcome = match operation {
            Some(operation) => operation.try_once(&mut job[0], peer, local.transfer(0, remote.at(0), 8)),
            None => job[0].try_send(peer, b"x", &[]),
        };
        assert!(
            outcome == Outcome::Retry || (!lazy && outcome != Outcome::Failed),
            "{operation:?}: {outcome:?}"
        );
        assert_ne!(state(&job), EndpointState::Idle);
        job.until("the connection", |job| state(job) == EndpointState::Connected && job[0].is_settled());
        remote.release(&mut job[peer]);
    }
    local.release(&mut job[0]);
}

/// Every pair starts its connection from both sides before anyone polls.
pub fn everyone_may_connect_to_everyone_at_once(fixture: Fixture) {
    let Some(mut job) = fixture.several(4) else { return };
    let pairs: Vec<_> = (0..4).flat_map(|a| (0..4).map(move |b| (a, b))).filter(|(a, b)| a != b).collect();
    flood(&mut job, &pairs, 50, |number| number);
    job.linger(A_WHILE);
    for (a, b) in pairs {
        assert_eq!(job[a].btl.state(PeerId(b as u32)), EndpointState::Connected);
        assert!(job[a].events.losses.is_empty() && job[a].events.messages.is_empty());
    }
}

/// After a goodbye both sides refuse new operations, and the end of the process is not reported.
pub fn a_goodbye_follows_the_last_message_and_is_no_loss(fixture: Fixture) {
    let (mut job, other) = fixture.pair();
    let remote = Memory::new(&mut job[other], 8, Memory::SHARED);
    let len = large_payload(&job);
    let count = saturate(&mut job, other, len);
    job[0].btl.close(PeerId(other as u32));
    assert_shut(&mut job, other, &remote);
    job.until("a flush", |job| job[0].btl.flush());
    assert_numbered(&job.receive(other, count), 0, count, |_| len);
    if other != 0 {
        job.end(0);
        job.add(other, 0);
        job.watches.push((other, 0));
        let shut = [EndpointState::Closing, EndpointState::Failed];
        job.until("the goodbye", |job| shut.contains(&job[other].btl.state(PeerId(0))));
        job.linger(A_WHILE);
        assert_eq!(job[other].try_send(0, b"x", &[]), Outcome::Failed);
    }
    assert_eq!(job[other].events.losses, []);
    remote.release(&mut job[other]);
}

/// The usual end of a job: everyone closes, flushes and leaves, not waiting for the others.
pub fn both_sides_may_say_goodbye_at_once(fixture: Fixture) {
    let Some(mut job) = fixture.several(3) else { return };
    job.connect(0, 1);
    // Rank 2 never connected, and needs no goodbye.
    for (rank, peer) in [(0, 1), (1, 0), (0, 2)] {
        job[rank].btl.close(PeerId(peer));
    }
    job.away.push(2);
    job.until("the first flush", |job| job[0].btl.flush());
    assert_eq!(job[0].events.losses, []);
    job.end(0);
    job.until("the second flush", |job| job[1].btl.flush());
    job.watches.push((1, 0));
    job.linger(A_WHILE);
    assert_eq!(job[1].events.losses, []);
}

/// A peer that ends without a goodbye is reported after its messages and after the operations posted
/// to it, to a rank that only waits. Every operation then answers failed.
pub fn a_loss_is_reported_once_and_last(fixture: Fixture) {
    let Some(mut job) = fixture.several(2) else { return };
    job.connect(0, 1);
    let local = Memory::new(&mut job[0], 64, Access::LOCAL_WRITE);
    let remote = Memory::new(&mut job[1], 64, Memory::SHARED);
    for number in 0..3 {
        assert_eq!(job.insist(1, |node| try_numbered(node, 0, number, 100)), Outcome::Done);
    }
    job.until("a flush", |job| job[1].btl.flush());
    for (at, operation) in Operation::offered(&job).into_iter().enumerate() {
        let _any_answer = operation.try_once(&mut job[0], 1, local.transfer(at * 8, remote.at(at * 8), 8));
    }
    job.end(1);
    job.watches.push((0, 1));
    job.until("the loss", |job| !job[0].events.losses.is_empty());
    job.linger(A_WHILE);
    assert_numbered(&job[0].events.messages, 1, 3, |_| 100);
    assert_eq!(job[0].events.losses[0].0, PeerId(1));
    assert_eq!(job[0].btl.state(PeerId(1)), EndpointState::Failed);
    assert_shut(&mut job, 1, &remote);
    local.release(&mut job[0]);
}

/// One peer is lost with sends to it waiting, and one before it was ever connected. A third talks on.
pub fn a_loss_leaves_other_peers_alone(fixture: Fixture) {
    let Some(mut job) = fixture.several(4) else { return };
    job.connect(0, 1);
    job.connect(0, 3);
    let len = large_payload(&job);
    saturate(&mut job, 1, len);
    job.end(1);
    job.end(2);
    job.watches.extend([(0, 1), (0, 2), (0, 3)]);
    job.until("both losses", |job| {
        let _any_answer = job[0].try_send(2, b"x", &[]);
        job[0].events.losses.len() == 2
    });
    assert_eq!([1, 2].map(|peer| job[0].btl.state(PeerId(peer))), [EndpointState::Failed; 2]);
    job.until("a flush", |job| job[0].btl.flush());
    flood(&mut job, &[(0, 3), (3, 0)], 100, |number| number);
}

/// Keep-alive needs no help from a peer, whether it is connected, flooded, or yet to accept.
pub fn a_peer_that_does_not_poll_stays_alive(fixture: Fixture) {
    let Some(mut job) = fixture.several(4) else { return };
    job.connect(0, 1);
    let len = large_payload(&job);
    let count = saturate(&mut job, 2, len);
    job.away.extend([1, 2, 3]);
    let early = usize::from(job[0].try_send(3, b"x", &[]) == Outcome::Done);
    job.watches.extend([(0, 1), (0, 2), (0, 3)]);
    job.linger(5 * A_WHILE);
    job.away.clear();
    assert_numbered(&job.receive(2, count), 0, count, |_| len);
    job.send(0, 3, b"y", &[]);
    assert_eq!(job.receive(3, early + 1).len(), early + 1);
    assert_eq!((&job[0].events.losses[..], &job[1].events.messages[..]), (&[][..], &[][..]));
    assert_eq!(job[0].events.completions, []);
}
