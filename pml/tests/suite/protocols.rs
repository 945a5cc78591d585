//! Eager and the three rendezvous: which one a message gets, and that each delivers and truncates.

use halyard_btl::Capabilities;
use halyard_pml::{Error, Flags, Protocol, Retention, SendOptions, Tag};

use crate::job::{Job, LARGE, SIZES, SYNCHRONOUS, Started, Transport, anything, data, exact, peer};
use crate::memory::Layout::{self, Contiguous, Gaps};

/// Starts a message to `to` with the receive posted before it arrives, or after.
fn start(job: &mut Job, to: usize, lens: [usize; 2], layouts: [Layout; 2], posted: bool) -> [Started; 2] {
    let [source, destination] = [0, 1].map(|side| job.memory(lens[side], layouts[side]));
    let send = job.send_from(source, 0, to, 5, SendOptions::default());
    if !posted {
        job.until("the envelope", |job| job[to].probe(anything()).is_some());
    }
    [send, job.receive_into(destination, to, exact(0, 5), Retention::Dereg)]
}

/// The sender's sends and puts, and the receiver's sends and gets, for one message.
fn operations(abilities: Capabilities, len: usize, layouts: [Layout; 2]) -> [u64; 4] {
    let mut job = Job::new(Transport::sim(abilities), 2);
    let [send, receive] = start(&mut job, 1, [len; 2], layouts, true);
    job.expect_sent(send);
    job.expect_received(receive, 0, 5, len);
    job.assert_clean();
    let [sender, receiver] = [0, 1].map(|rank| job.network().counters(rank));
    [sender.sends, sender.puts, receiver.sends, receiver.gets]
}

#[test]
fn the_limits_alone_choose_the_protocol() {
    let choose = |abilities, len, contiguous| {
        let limits = Job::new(Transport::sim(abilities), 2)[0].limits(peer(1)).unwrap();
        Protocol::choose(&limits, len, contiguous)
    };
    let all = Capabilities::all();
    assert_eq!([40, 41].map(|len| choose(all, len, true)), [Protocol::Inline, Protocol::Eager]);
    assert_eq!([12_000, 12_001].map(|len| choose(all, len, true)), [Protocol::Eager, Protocol::Get]);
    assert_eq!(choose(Capabilities::PUT, usize::MAX, true), Protocol::Put);
    assert_eq!(choose(Capabilities::ATOMIC, LARGE, true), Protocol::Pipeline);
    assert_eq!(choose(all, LARGE, false), Protocol::Pipeline);
}

#[test]
fn each_protocol_uses_only_its_own_operations() {
    let (plain, both) = ([Contiguous; 2], Capabilities::GET | Capabilities::PUT);
    let pipelined = [1 + LARGE.div_ceil(4096) as u64, 0, 1, 0];
    assert_eq!(operations(both, 4096, plain), [1, 0, 0, 0]);
    assert_eq!(operations(both, 12_000, plain), [3, 0, 0, 0]);
    assert_eq!(operations(both, 12_001, plain), [1, 0, 1, 1]);
    assert_eq!(operations(both, LARGE, plain), [1, 0, 1, 6]);
    assert_eq!(operations(Capabilities::PUT, LARGE, plain), [2, 6, 1, 0]);
    assert_eq!(operations(Capabilities::empty(), LARGE, plain), pipelined);
    for layouts in [[Gaps, Contiguous], [Contiguous, Gaps]] {
        assert_eq!(operations(both, LARGE, layouts), pipelined);
        assert_eq!(operations(Capabilities::PUT, LARGE, layouts), pipelined);
    }
}

#[test]
fn sizes_around_every_limit_arrive_posted_or_unexpected_in_any_layout() {
    for (transport, to) in Transport::all().flat_map(|transport| [(transport, 0), (transport, 1)]) {
        let mut job = Job::new(transport, 2);
        let limits = job[0].limits(peer(to)).unwrap();
        let edges = [1, 32, 40, limits.max_send, limits.max_eager, limits.max_rdma.min(100_000)];
        for len in edges.into_iter().flat_map(|edge| edge - 1..=edge + 1) {
            for layouts in [[Contiguous; 2], [Gaps, Contiguous], [Contiguous, Gaps]] {
                for posted in [true, false] {
                    let [send, receive] = start(&mut job, to, [len, len + 3], layouts, posted);
                    job.expect_sent(send);
                    job.expect_received(receive, 0, 5, len);
                }
            }
        }
        job.assert_clean();
    }
}

#[test]
fn a_truncated_message_fills_the_buffer_and_still_completes_the_sender() {
    for transport in Transport::all() {
        let mut job = Job::new(transport, 2);
        for (len, room) in SIZES[1..].iter().flat_map(|&len| [0, 1, len / 2, len - 1].map(|room| (len, room)))
        {
            for (layout, posted) in [(Contiguous, true), (Contiguous, false), (Gaps, true), (Gaps, false)] {
                let [send, receive] = start(&mut job, 1, [len, room], [Contiguous, layout], posted);
                job.expect_sent(send);
                let got = job.wait(receive);
                assert_eq!((got.error, got.message_len, got.len), (Some(Error::Truncated), len, room));
                assert_eq!(got.flags, Flags::RECEIVE | Flags::TAGGED | Flags::TRUNCATED | Flags::RELEASED);
                receive.memory.assert_holds(&data(5, room));
            }
        }
        job.assert_clean();
    }
}

#[test]
fn only_an_eager_standard_send_completes_before_its_receive() {
    for transport in Transport::all() {
        let mut job = Job::new(transport, 2);
        for (len, options) in
            SIZES.into_iter().flat_map(|len| [(len, SendOptions::default()), (len, SYNCHRONOUS)])
        {
            let source = job.memory(len, Contiguous);
            let send = job.send_from(source, 0, 1, 5, options);
            job.settle();
            assert_eq!(
                job.is_complete(send),
                len < LARGE && !options.synchronous,
                "{len} bytes, {options:?}"
            );
            let receive = job.receive(1, anything(), len);
            job.expect_sent(send);
            job.expect_received(receive, 0, 5, len);
        }
        job.assert_clean();
    }
}

#[test]
fn a_receiver_that_can_get_finishes_while_the_sender_is_away() {
    let pipelined_or_put = 1..3;
    for (_, transport) in Transport::all().enumerate().filter(|(at, _)| !pipelined_or_put.contains(at)) {
        let mut job = Job::new(transport, 2);
        let [send, receive] = start(&mut job, 1, [LARGE; 2], [Contiguous; 2], false);
        job.away.push(0);
        job.expect_received(receive, 0, 5, LARGE);
        job.away = vec![1];
        job.expect_sent(send);
    }
}

#[test]
fn small_messages_do_not_overtake_large_ones() {
    for transport in Transport::all() {
        let mut job = Job::new(transport, 2);
        let lens = SIZES.into_iter().rev().cycle().take(40);
        let sends: Vec<_> = (0..).zip(lens).map(|(tag, len)| job.send(0, 1, tag, len)).collect();
        for (tag, send) in (0..).zip(sends) {
            let receive = job.receive(1, anything(), LARGE);
            job.expect_received(receive, 0, tag, send.memory.len);
            job.expect_sent(send);
        }
        job.assert_clean();
    }
}

#[test]
fn a_released_request_still_delivers() {
    for transport in Transport::all() {
        let mut job = Job::new(transport, 2);
        let started = start(&mut job, 1, [LARGE; 2], [Contiguous; 2], true);
        for Started { rank, request, .. } in started {
            job[rank].release(request.unwrap());
            assert!(!job[rank].is_live(request.unwrap()));
        }
        job.assert_clean();
        started[1].memory.assert_holds(&data(5, LARGE));
    }
}

#[test]
fn a_message_without_a_tag_is_not_flagged_as_tagged() {
    let mut job = Job::new(Transport::sim(Capabilities::all()), 2);
    job.send(0, 1, Tag::NONE.0, 8);
    let receive = job.receive(1, anything(), 8);
    assert_eq!(job.wait(receive).flags, Flags::RECEIVE | Flags::RELEASED);
}
