//! What many requests and messages cost, while they live and afterwards.

use halyard_btl::Capabilities;
use halyard_pml::{ContextId, Waker};

use crate::job::{CONTEXT, Job, LARGE, Transport, anything, exact};

fn job() -> Job {
    Job::new(Transport::sim(Capabilities::GET), 2)
}

#[test]
fn only_the_waker_of_what_has_happened_is_woken_and_only_once() {
    let mut job = job();
    for tag in 0..100 {
        let request = job.receive(1, exact(0, tag), 8).request.unwrap();
        job[1].wake_on_completion(request, Waker(tag as u32));
    }
    job[1].wake_on_arrival(CONTEXT, Waker(1000));
    for tag in [42, 500, 501] {
        job.send(0, 1, tag, 8);
    }
    job.settle();
    assert_eq!(std::iter::from_fn(|| job[1].next_woken()).collect::<Vec<_>>(), [Waker(42), Waker(1000)]);
}

#[test]
fn the_table_of_requests_shrinks_after_a_burst_and_keeps_what_lives() {
    let mut job = job();
    let burst: Vec<_> = (0..10_000).map(|_| job.receive(1, exact(0, 5), 8)).collect();
    for request in burst.iter().skip(4).rev().chain(&burst[..3]).map(|it| it.request.unwrap()) {
        job[1].cancel(request);
        job[1].release(request);
    }
    job.until("a round of keep-alive", |job| job[1].take_event());
    let numbers = [(); 5].map(|()| job.receive(1, exact(0, 6), 8).request.unwrap().to_bits());
    assert_eq!(numbers, [0, 1, 2, 4, 5]);
    job.send(0, 1, 5, 8);
    job.expect_received(burst[3], 0, 5, 8);
}

#[test]
fn the_messages_of_a_dead_context_are_dropped_unless_their_senders_wait() {
    let mut job = job();
    let [_, waiting] = [8, LARGE].map(|len| job.send(0, 1, 0, len));
    job.settle();
    job[1].discard_unexpected(|context| context == ContextId(99));
    assert_eq!(job[1].unexpected().count(), 2);
    job[1].discard_unexpected(|context| context == CONTEXT);
    let receive = job.receive(1, anything(), LARGE);
    job.expect_received(receive, 0, 0, LARGE);
    job.expect_sent(waiting);
    job.assert_clean();
}
