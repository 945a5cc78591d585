//! One buffer that successive messages carve up.

use halyard_btl::Capabilities;
use halyard_pml::{Delivery, Error, Flags, RequestId, Tag};

use crate::job::{Job, LARGE, Transport, anything, data};
use crate::memory::{Layout, Memory};

fn post(job: &mut Job, len: usize, min_left: usize) -> (RequestId, Memory) {
    let memory = job.memory(len, Layout::Contiguous);
    // SAFETY: the job owns the memory.
    (unsafe { job[1].multi_receive(anything(), memory.base, len, min_left) }, memory)
}

fn next(job: &mut Job, request: RequestId) -> Delivery {
    let mut delivery = None;
    job.until("a delivery", |job| {
        delivery = job[1].next_delivery(request);
        delivery.is_some()
    });
    delivery.unwrap()
}

#[test]
fn messages_of_every_protocol_lie_in_a_row_until_too_little_is_left() {
    let lens = [20, LARGE, 0, 10_000, 3];
    for (transport, early) in Transport::all().flat_map(|transport| [0, 2, 6].map(|early| (transport, early)))
    {
        let mut job = Job::new(transport, 2);
        let mut messages = (0..).zip(lens.into_iter().chain([9]));
        messages.by_ref().take(early).for_each(|(tag, len)| _ = job.send(0, 1, tag, len));
        job.settle();
        // Exactly the minimum is left before the last message.
        let (request, memory) = post(&mut job, lens.iter().sum::<usize>() + 97, 100);
        messages.for_each(|(tag, len)| _ = job.send(0, 1, tag, len));

        let mut expected = Vec::new();
        for (tag, len) in (0..).zip(lens) {
            let Delivery { offset, completion, .. } = next(&mut job, request);
            assert_eq!((offset, completion.tag, completion.len), (expected.len(), Tag(tag), len));
            assert_eq!((completion.error, completion.flags.contains(Flags::RELEASED)), (None, tag == 4));
            expected.extend(data(tag, len));
        }
        let after = job.receive(1, anything(), 9);
        job.expect_received(after, 0, 5, 9);
        assert!(job[1].is_complete(request) && job[1].next_delivery(request).is_none());
        job[1].release(request);
        memory.assert_holds(&expected);
        job.assert_clean();
    }
}

#[test]
fn a_message_longer_than_the_rest_is_truncated_and_releases_the_buffer() {
    for (transport, len) in Transport::all().flat_map(|transport| [100, LARGE].map(|len| (transport, len))) {
        let mut job = Job::new(transport, 2);
        let (request, memory) = post(&mut job, 100, 1);
        job.send(0, 1, 1, 30);
        let send = job.send(0, 1, 2, len);
        next(&mut job, request);
        let Delivery { offset, completion: got, .. } = next(&mut job, request);
        assert_eq!((offset, got.len, got.message_len, got.error), (30, 70, len, Some(Error::Truncated)));
        assert!(got.flags.contains(Flags::TRUNCATED | Flags::RELEASED));
        job.expect_sent(send);
        memory.assert_holds(&[data(1, 30), data(2, 70)].concat());
    }
}

#[test]
fn an_older_receive_goes_first_and_a_cancel_keeps_what_has_come() {
    let mut job = Job::new(Transport::sim(Capabilities::all()), 2);
    let older = job.receive(1, anything(), 8);
    let (request, memory) = post(&mut job, 1000, 8);
    let younger = job.receive(1, anything(), 8);
    job.send(0, 1, 1, 8);
    job.send(0, 1, 2, 8);
    job.settle();
    job[1].cancel(request);
    job.send(0, 1, 3, 8);
    job.expect_received(older, 0, 1, 8);
    job.expect_received(younger, 0, 3, 8);
    assert_eq!(next(&mut job, request).completion.tag, Tag(2));
    assert_eq!(job[1].next_delivery(request), None);
    memory.assert_holds(&data(2, 8));
}
