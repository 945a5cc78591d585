//! What becomes of requests when a peer is lost.

use halyard_btl::sim::SimConfig;
use halyard_btl::{Btl, Capabilities, Outcome};
use halyard_pml::Error;

use crate::job::{Job, LARGE, SIZES, SYNCHRONOUS, Started, Transport, anything, exact, peer};
use crate::memory::Layout;

#[track_caller]
fn expect_lost(job: &mut Job, started: Started, lost: usize) {
    assert_eq!(job.wait(started).error, Some(Error::PeerFailed(peer(lost))));
}

#[test]
fn every_request_that_needs_a_lost_peer_fails_and_the_others_go_on() {
    for transport in Transport::all() {
        let mut job = Job::new(transport, 3);
        let mut doomed = vec![job.receive(0, exact(1, 1), 8), job.send(0, 1, 2, LARGE)];
        let small = job.memory(8, Layout::Contiguous);
        doomed.push(job.send_from(small, 0, 1, 3, SYNCHRONOUS));
        let wildcard = job.receive(0, anything(), LARGE);
        job.settle();
        job.kill(1);
        doomed.into_iter().for_each(|started| expect_lost(&mut job, started, 1));
        assert!(
            job[0].has_failed(peer(1)) && job[0].failures() == [peer(1)] && job[0].cause(peer(1)).is_some()
        );

        for len in SIZES {
            let later = [job.send(0, 1, 4, len), job.receive(0, exact(1, 4), len)];
            later.into_iter().for_each(|started| expect_lost(&mut job, started, 1));
        }
        job.send(2, 0, 5, LARGE);
        job.expect_received(wildcard, 2, 5, LARGE);
        job.assert_clean();
    }
}

#[test]
fn whole_messages_of_a_lost_peer_are_received_and_its_rendezvous_fail() {
    for transport in Transport::all() {
        let mut job = Job::new(transport, 2);
        (0..).zip(SIZES).for_each(|(tag, len)| _ = job.send(1, 0, tag, len));
        job.settle();
        job.kill(1);
        job[0].declare_failed(peer(1), "the launcher saw it end");
        for (tag, len) in (0..).zip(SIZES) {
            let receive = job.receive(0, exact(1, tag), len);
            if len < LARGE {
                job.expect_received(receive, 1, tag, len)
            } else {
                expect_lost(&mut job, receive, 1)
            }
        }
        job.assert_clean();
    }
}

#[test]
fn a_death_at_any_step_of_a_transfer_ends_the_other_side() {
    for transport in Transport::simulated() {
        let Transport::Sim(calm) = transport else { unreachable!() };
        let mut outcomes = [0, 0];
        for (steps, victim) in (0..140).flat_map(|steps| [(steps, 0), (steps, 1)]) {
            let mut job = Job::new(Transport::Sim(SimConfig { window: 1, max_delay: 1, ..calm }), 2);
            let sides = [job.send(0, 1, 1, LARGE), job.receive(1, exact(0, 1), LARGE)];
            (0..steps).for_each(|_| _ = job.step());
            job.kill(victim);
            // A rank that never heard of the victim learns of it from the launcher.
            job.settle();
            job[1 - victim].declare_failed(peer(victim), "it was killed");
            let error = job.wait(sides[1 - victim]).error;
            assert!(
                error.is_none_or(|error| error == Error::PeerFailed(peer(victim))),
                "{error:?} at {steps}"
            );
            if victim == 0 && error.is_none() {
                sides[1].memory.assert_holds(&crate::job::data(1, LARGE));
            }
            outcomes[usize::from(error.is_some())] += 1;
            job.assert_clean();
        }
        assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
    }
}

#[test]
fn keep_alive_finds_a_silent_death_and_checks_only_awaited_peers() {
    let mut job = Job::new(Transport::Sim(SimConfig { silent_deaths: true, ..SimConfig::calm() }), 3);
    job.pass(0, 1, 8);
    job.pass(2, 1, 8);
    job.kill(1);
    let receive = job.receive(0, exact(1, 1), 8);
    expect_lost(&mut job, receive, 1);
    assert_eq!((job.network().counters(2).checks, job[2].has_failed(peer(1))), (0, false));
    job.until("a watched peer's loss", |job| {
        job[2].watch(peer(1));
        job[2].has_failed(peer(1))
    });
}

#[test]
fn a_peer_that_said_goodbye_is_no_failure() {
    for transport in Transport::all() {
        let mut job = Job::new(transport, 2);
        let send = job.send(1, 0, 1, 8);
        job.expect_sent(send);
        job[1].close_all();
        job.until("a flush", |job| job[1].flush());
        job.kill(1);
        job.settle();
        let receive = job.receive(0, exact(1, 1), 8);
        job.expect_received(receive, 1, 1, 8);
        assert_eq!(job[0].failures(), []);
    }
}

#[test]
fn a_frame_that_makes_no_sense_fails_its_sender_and_nothing_else() {
    let lens = [1, 23, 24, 32, 40, 48, 56];
    for header in (0..=16).flat_map(|kind| lens.map(|len| [vec![kind], vec![0xff; len - 1]].concat())) {
        let mut job = Job::new(Transport::sim(Capabilities::all()), 3);
        let waiting = job.receive(0, exact(2, 1), 8);
        job.away.push(1);
        let mut raw = job.network().module(1);
        while raw.send(peer(0), &header, 0, &mut |_| ()) == Outcome::Retry {
            job[1].progress();
        }
        job.send(2, 0, 1, 8);
        job.expect_received(waiting, 2, 1, 8);
        assert_eq!(job[0].failures(), [peer(1)], "{header:?}");
    }
}
