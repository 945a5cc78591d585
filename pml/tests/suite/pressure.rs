//! The budget for unexpected messages.

use std::time::{Duration, Instant};

use halyard_btl::Capabilities;
use halyard_pml::Config;

use crate::job::{Job, Started, Transport, anything, exact};

const BUDGET: usize = 64 << 10;
const LEN: usize = 4000;

/// Rank 0 sends as `MPI_Send` would until one send blocks. That one comes last.
fn flood_until_blocked(transport: Transport) -> (Job, Vec<Started>) {
    let mut config = Config::default();
    config.unexpected_budget = BUDGET;
    let (mut job, mut sends) = (Job::with_config(transport, 3, config), Vec::new());
    while sends.last().is_none_or(|&last| job.is_complete(last)) {
        assert!(sends.len() * LEN < 2 * BUDGET, "the sender is not held back");
        sends.push(job.send(0, 1, sends.len() as i32, LEN));
        job.settle();
    }
    assert!(sends.len() * LEN > BUDGET * 3 / 4, "the sender is held back after {} sends", sends.len());
    (job, sends)
}

#[test]
fn a_sender_blocks_past_the_budget_and_goes_on_once_messages_are_received() {
    for transport in Transport::all() {
        let (mut job, sends) = flood_until_blocked(transport);
        for (tag, &send) in (0..).zip(&sends) {
            let receive = job.receive(1, anything(), LEN);
            job.expect_received(receive, 0, tag, LEN);
            job.expect_sent(send);
        }
        job.assert_clean();
        let eager_again = job.send(0, 1, 0, LEN);
        job.settle();
        assert!(job.is_complete(eager_again));
    }
}

#[test]
fn envelopes_get_through_so_that_any_receive_can_match() {
    for transport in Transport::all() {
        let (mut job, _) = flood_until_blocked(transport);
        let send = job.send(0, 1, 1000, LEN);
        let receive = job.receive(1, exact(0, 1000), LEN);
        job.settle();
        assert!(job.is_complete(send));
        job.expect_received(receive, 0, 1000, LEN);
        job.pass(2, 1, LEN);
        job.pass(1, 0, LEN);
    }
}

#[test]
fn the_budget_grows_for_a_program_that_relies_on_buffering() {
    let mut jobs: Vec<_> = Transport::all().map(flood_until_blocked).collect();
    // The stall lasts a second, which all of them spend together.
    let (mut first, sends) = jobs.remove(0);
    first.until("the budget to grow", |first| {
        jobs.iter_mut().for_each(|(job, _)| _ = job.step());
        first.is_complete(sends[sends.len() - 1])
    });
    for (mut job, sends) in jobs.into_iter().chain([(first, sends)]) {
        sends.iter().for_each(|&send| job.expect_sent(send));
        for tag in 0..sends.len() as i32 {
            let receive = job.receive(1, anything(), LEN);
            job.expect_received(receive, 0, tag, LEN);
        }
        job.assert_clean();
    }
}

#[test]
fn empty_messages_are_held_back_too() {
    let mut config = Config::default();
    config.unexpected_budget = BUDGET;
    let mut job = Job::with_config(Transport::sim(Capabilities::GET), 2, config);
    let blocked = (0..BUDGET / 64).find_map(|_| {
        let send = job.send(0, 1, 0, 0);
        job.settle();
        (!job.is_complete(send)).then_some(send)
    });
    while job[1].probe(anything()).is_some() {
        let receive = job.receive(1, anything(), 0);
        job.expect_received(receive, 0, 0, 0);
    }
    job.expect_sent(blocked.expect("the sender is held back"));
    job.assert_clean();
}

#[test]
fn the_budget_stands_while_a_rank_computes_and_grows_once_that_waits_too() {
    let (mut job, sends) = flood_until_blocked(Transport::sim(Capabilities::GET));
    let (blocked, start) = (sends[sends.len() - 1], Instant::now());
    job.receive(1, exact(2, 0), 0);
    job.away.push(2);
    job.until("a stall that would raise the budget", |_| start.elapsed() > Duration::from_secs(2));
    assert!(!job.is_complete(blocked));
    job.away.clear();
    job.expect_sent(blocked);
}

#[test]
fn a_rank_that_waits_only_for_the_sender_needs_no_other_rank_to_raise_the_budget() {
    let (mut job, sends) = flood_until_blocked(Transport::sim(Capabilities::GET));
    let frames = job[1].frames().count();
    job.receive(1, exact(0, 1000), 0);
    job.away.push(2);
    job.expect_sent(sends[sends.len() - 1]);
    assert_eq!(job[1].frames().count(), frames, "a token went to the rank that computes");
}

#[test]
fn a_rank_that_also_probes_for_anyone_keeps_its_budget_while_a_rank_computes() {
    let (mut job, sends) = flood_until_blocked(Transport::sim(Capabilities::GET));
    let start = Instant::now();
    job.receive(1, exact(0, 1000), 0);
    job.away.push(2);
    job.until("a stall that would raise the budget", |job| {
        job[1].watch_anyone();
        start.elapsed() > Duration::from_secs(2)
    });
    assert!(!job.is_complete(sends[sends.len() - 1]));
}
