//! Which work requests each operation becomes.

use std::time::Duration;

use halyard_btl::conformance::{Job, pattern};
use halyard_btl::{Access, EndpointState, Outcome, PeerId, RemoteMemory, Transfer};
use halyard_verbs::Counter::*;

use crate::counted_job;

/// Long enough for a request that should not have been posted to arrive.
const A_WHILE: Duration = Duration::from_millis(100);

#[test]
fn a_send_goes_inline_up_to_the_limit_and_by_dma_above_it() {
    let (mut job, [sender, _]) = counted_job([32, 32]);
    let limit = job[0].btl.limits().max_inline;
    for (len, expected) in [(limit, [1, 0]), (limit + 1, [1, 1])] {
        job.send(0, 1, b"h", &pattern(len, len - 1));
        assert_eq!(job.receive(1, 1)[0].payload, pattern(len, len - 1));
        assert_eq!([InlineSends, DmaSends].map(|counter| sender.get(counter)), expected);
    }
}

#[test]
fn a_put_goes_inline_up_to_the_limit_and_by_dma_above_it() {
    let (mut job, [writer, target]) = counted_job([32, 32]);
    let limit = job[0].btl.limits().max_inline;
    let (source, destination) = (pattern(1, limit + 1).leak(), vec![0; limit + 1].leak());
    let (local, base) = (source.as_mut_ptr(), destination.as_mut_ptr());
    // SAFETY: both are leaked.
    let (local_key, key) = unsafe {
        let source = job[0].btl.register(local, limit + 1, Access::empty()).unwrap();
        (source.local, job[1].btl.register(base, limit + 1, Access::REMOTE_WRITE).unwrap().key)
    };
    let remote = RemoteMemory { address: base as u64, key };
    for (len, expected) in [(limit, [1, 0]), (limit + 1, [1, 1])] {
        let outcome = job.insist(0, |node| {
            // SAFETY: as above.
            node.try_post(1, |btl, peer, token| unsafe {
                btl.put(peer, Transfer { local, local_key, remote, len, token })
            })
        });
        assert_eq!(outcome, Outcome::Posted);
        job.until("the put", |job| job[0].is_settled());
        assert_eq!(destination[..len], source[..len]);
        assert_eq!([InlineWrites, DmaWrites].map(|counter| writer.get(counter)), expected);
    }
    assert_eq!([writer.get(CopiedBytes), target.get(ReceiveCompletions)], [0, 0]);
}

#[test]
fn credits_ride_on_replies_so_a_ping_pong_needs_no_ack() {
    let (mut job, counters) = counted_job([8, 8]);
    (0..40).for_each(|_| job.connect(0, 1));
    job.until("completions", |_| counters.iter().all(|side| side.get(SendCompletions) >= 20));
    job.linger(A_WHILE);
    for side in counters {
        assert_eq!([InlineSends, SendCompletions, Acks].map(|counter| side.get(counter)), [40, 20, 0]);
    }
}

#[test]
fn a_stream_is_acknowledged_once_past_half_a_window() {
    let (mut job, [_, receiver]) = counted_job([8, 8]);
    for _ in 0..4 {
        (0..5).for_each(|_| job.send(0, 1, b"h", &[]));
        job.receive(1, 5);
        job.until("the ACK's completion", |_| receiver.get(SendCompletions) == receiver.get(Acks));
    }
    assert_eq!(receiver.get(Acks), 4);
}

/// Sends to rank 1, which does not poll, until `count` are taken, and checks that no more are.
fn fill_window(job: &mut Job, count: usize) {
    job.away.push(1);
    (0..count).for_each(|_| job.send(0, 1, b"h", &[]));
    job.linger(A_WHILE);
    assert_eq!(job[0].try_send(1, b"h", &[]), Outcome::Retry);
}

#[test]
fn a_sender_stops_at_the_peers_window_whatever_its_own() {
    for windows in [[32, 3], [2, 9], [1, 1]] {
        let (mut job, _) = counted_job(windows);
        fill_window(&mut job, windows[1] as usize);
        job.away.clear();
        job.send(0, 1, b"h", &[]);
        job.receive(1, windows[1] as usize + 1);
    }
}

#[test]
fn a_sender_that_takes_no_completions_stops_at_its_own_window() {
    let (mut job, _) = counted_job([4, 32]);
    job.send(0, 1, b"h", &[]);
    job.until("a flush", |job| job[0].btl.flush());
    assert_eq!((0..32).filter(|_| job[0].try_send(1, b"h", &[]) == Outcome::Done).count(), 4);
}

#[test]
fn keep_alive_is_one_empty_put_at_a_time_and_takes_no_receive_buffer() {
    let (mut job, [checker, checked]) = counted_job([4, 4]);
    fill_window(&mut job, 4);
    job.until("a flush", |job| job[0].btl.flush());
    for round in 1..=10 {
        (0..3).for_each(|_| job[0].btl.check(PeerId(1)));
        assert_eq!(checker.get(EmptyWrites), round);
        job.until("its completion", |job| job[0].btl.flush());
    }
    job.away.clear();
    job.linger(A_WHILE);
    assert_eq!((checked.get(ReceiveCompletions), job[0].btl.state(PeerId(1))), (4, EndpointState::Connected));
}

#[test]
fn keep_alive_spares_peers_that_are_closed_or_have_a_send_outstanding() {
    let (mut job, [checker, _]) = counted_job([4, 4]);
    job.send(0, 1, b"h", &[]);
    (0..3).for_each(|_| job[0].btl.check(PeerId(1)));
    job[0].btl.close(PeerId(1));
    job.until("a flush", |job| job[0].btl.flush());
    (0..3).for_each(|_| job[0].btl.check(PeerId(1)));
    assert_eq!(checker.get(EmptyWrites), 0);
}
