//! Withdrawing sends and receives: either the operation happens, or nothing does.

use halyard_btl::Capabilities;
use halyard_pml::Flags;

use crate::job::{Job, LARGE, SIZES, SYNCHRONOUS, Started, Transport, anything, exact};
use crate::memory::Layout;

fn cancel(job: &mut Job, started: Started) {
    job[started.rank].cancel(started.request.unwrap());
}

#[track_caller]
fn expect_cancelled(job: &mut Job, started: Started) {
    let completion = job.wait(started);
    assert_eq!((completion.flags, completion.error, completion.len), (Flags::CANCELLED, None, 0));
}

fn synchronous_send(job: &mut Job, tag: i32, len: usize) -> Started {
    let memory = job.memory(len, Layout::Contiguous);
    job.send_from(memory, 0, 1, tag, SYNCHRONOUS)
}

#[test]
fn a_cancelled_receive_leaves_the_message_to_the_next() {
    for depth in [2, 100] {
        let mut job = Job::new(Transport::sim(Capabilities::all()), 2);
        let mut receives: Vec<_> = (0..depth).map(|_| job.receive(1, exact(0, 1), 8)).collect();
        let last = receives.pop().unwrap();
        receives.iter().for_each(|&receive| cancel(&mut job, receive));
        job.send(0, 1, 1, 8);
        job.expect_received(last, 0, 1, 8);
        for receive in receives {
            expect_cancelled(&mut job, receive);
            receive.memory.assert_holds(&[]);
        }
    }
}

#[test]
fn a_send_that_has_not_left_is_cancelled_with_no_help_from_the_receiver() {
    let mut job = Job::new(Transport::sim(Capabilities::all()), 2);
    // The connection is not up yet, so both wait in the backlog.
    let [first, second] = [1, 2].map(|tag| job.send(0, 1, tag, LARGE));
    cancel(&mut job, first);
    assert!(job.is_complete(first));
    expect_cancelled(&mut job, first);
    let receive = job.receive(1, anything(), LARGE);
    job.expect_sent(second);
    job.expect_received(receive, 0, 2, LARGE);
    job.assert_clean();
}

#[test]
fn an_unmatched_send_is_withdrawn_from_its_receiver() {
    for transport in Transport::all() {
        let mut job = Job::new(transport, 2);
        for len in SIZES {
            let [kept, withdrawn] = [1, 2].map(|tag| synchronous_send(&mut job, tag, len));
            job.until("both", |job| job[1].probe(exact(0, 2)).is_some());
            cancel(&mut job, withdrawn);
            cancel(&mut job, withdrawn);
            expect_cancelled(&mut job, withdrawn);
            assert_eq!(job[1].probe(exact(0, 2)), None);
            let receive = job.receive(1, anything(), len);
            job.expect_sent(kept);
            job.expect_received(receive, 0, 1, len);
        }
        job.assert_clean();
    }
}

#[test]
fn a_cancel_that_comes_after_the_match_changes_nothing() {
    for transport in Transport::all() {
        let mut job = Job::new(transport, 2);
        for len in SIZES {
            let send = synchronous_send(&mut job, 1, len);
            job.until("the envelope", |job| job[1].probe(anything()).is_some());
            let receive = job.receive(1, anything(), len);
            cancel(&mut job, send);
            cancel(&mut job, receive);
            job.expect_sent(send);
            job.expect_received(receive, 0, 1, len);
        }
        job.assert_clean();
    }
}
