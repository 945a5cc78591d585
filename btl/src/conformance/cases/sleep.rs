//! Cases on sleeping: a rank polls only when its sleep would have ended.

use std::time::Instant;

use super::one_sided::{Memory, Operation};
use super::sends::{assert_numbered, large_payload, saturate, try_numbered};
use crate::conformance::{Fixture, Job};
use crate::{Access, Outcome, Sleep};

fn has_ended(sleep: Sleep, since: Instant) -> bool {
    let readable = |fd| {
        // SAFETY: the kernel is given one valid entry.
        unsafe { libc::poll(&mut libc::pollfd { fd, events: libc::POLLIN, revents: 0 }, 1, 0) > 0 }
    };
    sleep.limit.is_some_and(|limit| since.elapsed() >= limit) || sleep.descriptor.is_some_and(readable)
}

/// Makes `sleeper` wait for `done` as the progress engine does, while `meanwhile` and the other ranks run.
#[track_caller]
fn sleep_until(
    job: &mut Job,
    sleeper: usize,
    mut done: impl FnMut(&mut Job) -> bool,
    mut meanwhile: impl FnMut(&mut Job),
) {
    let start = Instant::now();
    job.away.push(sleeper);
    loop {
        let (sleep, since) = (job[sleeper].btl.arm(), Instant::now());
        let moved = job[sleeper].poll();
        let finished = done(job);
        if !moved && !finished {
            job.until("the end of a sleep", |job| {
                meanwhile(job);
                has_ended(sleep, since)
            });
        }
        job[sleeper].btl.disarm();
        if finished {
            break;
        }
        job.step();
        assert!(
            start.elapsed() < crate::conformance::job::PATIENCE,
            "the sleeper never got what it waited for"
        );
    }
    job.away.pop();
}

/// The first message wakes a rank that was never connected, and so do later ones.
pub fn a_connection_and_a_message_end_a_sleep(fixture: Fixture) {
    let Some(mut job) = fixture.several(2) else { return };
    for count in 1..=50 {
        let mut sent = false;
        let send = |job: &mut Job| sent = sent || try_numbered(&mut job[0], 1, count - 1, 8) == Outcome::Done;
        sleep_until(&mut job, 1, |job| job[1].events.messages.len() == count, send);
    }
    assert_numbered(&job[1].events.messages, 0, 50, |_| 8);
}

/// A sender sleeps through its connection and through a full transport.
pub fn room_for_a_refused_send_ends_a_sleep(fixture: Fixture) {
    let Some(mut job) = fixture.several(2) else { return };
    sleep_until(&mut job, 0, |job| job[0].try_send(1, b"first", &[]) == Outcome::Done, |_| ());
    job.receive(1, 1);
    let len = large_payload(&job);
    let taken = saturate(&mut job, 1, len);
    let count = 2 * taken + 1;
    for number in taken..count {
        if try_numbered(&mut job[0], 1, number, len) != Outcome::Done {
            sleep_until(
                &mut job,
                0,
                |job| try_numbered(&mut job[0], 1, number, len) == Outcome::Done,
                |_| (),
            );
        }
    }
    assert_numbered(&job.receive(1, count), 0, count, |_| len);
}

/// The origin of a put, get or atomic sleeps until it completes.
pub fn a_completion_ends_a_sleep(fixture: Fixture) {
    let Some(mut job) = fixture.several(2) else { return };
    let len = job[0].btl.limits().max_rdma.clamp(8, 6 << 20);
    let local = Memory::new(&mut job[0], len, Access::LOCAL_WRITE);
    let remote = Memory::new(&mut job[1], len, Memory::SHARED);
    for operation in Operation::offered(&job) {
        operation.start(&mut job, 0, 1, local.transfer(0, remote.at(0), len));
        sleep_until(&mut job, 0, |job| job[0].is_settled(), |_| ());
    }
    assert!(job[0].events.completions.iter().all(|(_, result)| result.is_ok()));
    local.release(&mut job[0]);
    remote.release(&mut job[1]);
}
