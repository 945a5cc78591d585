//! Cases on sends: sizes, order, refusals and floods.

use crate::conformance::{Fixture, Job, Message, Node, pattern};
use crate::{MAX_HEADER, Outcome, PeerId};

/// Sends the message numbered `number`, whose payload has `len` bytes.
pub(crate) fn try_numbered(node: &mut Node, to: usize, number: usize, len: usize) -> Outcome {
    node.try_send(to, &number.to_le_bytes(), &pattern(number, len))
}

/// Checks that rank `from` sent exactly `count` of `messages`, numbered from 0 and sized by `len`.
#[track_caller]
pub(crate) fn assert_numbered(messages: &[Message], from: usize, count: usize, len: impl Fn(usize) -> usize) {
    let own: Vec<_> = messages.iter().filter(|message| message.peer.index() == from).collect();
    assert_eq!(own.len(), count, "messages from rank {from}");
    for (number, message) in own.into_iter().enumerate() {
        assert_eq!(message.header, number.to_le_bytes(), "out of order");
        assert!(message.payload == pattern(number, len(number)), "message {number} is damaged");
    }
}

/// Sends numbered messages from rank 0 without polling until one is refused, and counts those taken.
/// A module that never refuses is left alone after 32 MiB or 20,000 messages.
pub(super) fn saturate(job: &mut Job, to: usize, len: usize) -> usize {
    let most = ((32 << 20) / len).min(20_000);
    assert_eq!(job.insist(0, |node| try_numbered(node, to, 0, len)), Outcome::Done);
    (1..most).find(|&number| try_numbered(&mut job[0], to, number, len) != Outcome::Done).unwrap_or(most)
}

/// The largest payload that is still quick to test with.
pub(super) fn large_payload(job: &Job) -> usize {
    job[0].btl.limits().max_send.min(256 << 10)
}

/// Has each pair send `count` numbered messages at the same time, polling only after refusals.
pub(super) fn flood(job: &mut Job, pairs: &[(usize, usize)], count: usize, len: impl Fn(usize) -> usize) {
    let mut sent = vec![0; pairs.len()];
    job.until("a flood to be taken", |job| {
        for (&(from, to), sent) in pairs.iter().zip(&mut sent) {
            while *sent < count {
                match try_numbered(&mut job[from], to, *sent, len(*sent)) {
                    Outcome::Done => *sent += 1,
                    refusal => {
                        assert_eq!(refusal, Outcome::Retry);
                        break;
                    }
                }
            }
        }
        sent.iter().all(|sent| *sent == count)
    });
    let mut receivers: Vec<_> = pairs.iter().map(|(_, to)| *to).collect();
    receivers.sort_unstable();
    receivers.dedup();
    for receiver in receivers {
        let senders = || pairs.iter().filter(|(_, to)| *to == receiver);
        let messages = job.receive(receiver, senders().count() * count);
        senders().for_each(|(from, _)| assert_numbered(&messages, *from, count, &len));
    }
}

/// The PML counts on the minimums that [`Limits`](crate::Limits) states.
pub fn limits_meet_their_minimums(fixture: Fixture) {
    let (job, _) = fixture.pair();
    let limits = job[0].btl.limits();
    assert!(limits.max_send >= 1 << 10 && limits.max_eager >= 8 << 10, "{limits:?}");
    assert!(!job[0].btl.name().is_empty());
}

/// Every header length, with payloads around each limit and each power of two.
pub fn every_size_arrives_intact_and_in_order(fixture: Fixture) {
    let (mut job, other) = fixture.pair();
    let limits = job[0].btl.limits();
    let most = limits.max_send.min(4 << 20);
    let edges = (8..=22).map(|power| 1 << power).chain([most]);
    let inline = limits.max_inline.min(most);
    let lens = (0..200)
        .chain(inline.saturating_sub(MAX_HEADER + 1)..inline + 2)
        .chain(edges.flat_map(|edge| edge - 1..edge + 2))
        .filter(|len| *len <= most);
    let message = |(seed, len)| Message {
        peer: PeerId(0),
        header: pattern(seed + 1, seed % MAX_HEADER + 1),
        payload: pattern(seed, len),
    };
    let mut expected: Vec<_> = lens.enumerate().map(message).collect();
    expected.push(message((MAX_HEADER - 1, most)));
    for message in &expected {
        job.send(0, other, &message.header, &message.payload);
    }
    let arrived = job.receive(other, expected.len());
    assert_eq!(arrived.len(), expected.len());
    for (arrived, expected) in arrived.iter().zip(&expected) {
        assert!(arrived == expected, "a message of {} bytes is damaged", expected.payload.len());
    }
}

/// Neither a burst nor a full transport strands a send that was taken, and a refused one leaves no trace.
pub fn accepted_sends_arrive_while_the_sender_is_away(fixture: Fixture) {
    let (mut job, other) = fixture.pair();
    for len in [8, 1000, large_payload(&job)] {
        job.away.clear();
        let count = saturate(&mut job, other, len);
        job.away.extend((other != 0).then_some(0));
        assert_numbered(&job.receive(other, count), 0, count, |_| len);
    }
}

/// Both sides send far more than any buffer holds.
pub fn floods_in_both_directions_lose_nothing(fixture: Fixture) {
    let (mut job, other) = fixture.pair();
    let pairs = &[(0, other), (other, 0)][..=other];
    let large = large_payload(&job);
    flood(&mut job, pairs, 5000, |number| number % 100);
    flood(&mut job, pairs, 200, |number| large - number % 3 * 300);
}

/// Several ranks flood one.
pub fn many_senders_each_keep_their_order(fixture: Fixture) {
    let Some(mut job) = fixture.several(5) else { return };
    flood(&mut job, &[(1, 0), (2, 0), (3, 0), (4, 0)], 1000, |number| number * 37 % 1024);
}

/// A receiver learns of a sender from its first message, and can then add it and answer.
pub fn a_sender_need_not_have_been_added(fixture: Fixture) {
    if !fixture.reaches_others {
        return;
    }
    let mut job = Job::unacquainted(fixture, 3);
    for sender in [0, 2] {
        job.add(sender, 1);
        flood(&mut job, &[(sender, 1)], 3, |_| 10);
        job.add(1, sender);
        flood(&mut job, &[(1, sender)], 3, |_| 10);
    }
}

/// Once `flush` answers true the sender may end, even with messages to it unread.
pub fn flushed_sends_outlive_their_sender(fixture: Fixture) {
    let Some(mut job) = fixture.several(2) else { return };
    job.connect(0, 1);
    let len = large_payload(&job);
    let count = saturate(&mut job, 1, len);
    job[0].btl.close(PeerId(1));
    job.until("a flush", |job| job[0].btl.flush());
    let _either_answer = job[1].try_send(0, b"too late", &[]);
    job.end(0);
    assert_numbered(&job.receive(1, count), 0, count, |_| len);
}
