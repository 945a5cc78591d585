//! Who registers what, and for how long: dereg, no-dereg, in advance and pinned.

use halyard_btl::Capabilities;
use halyard_pml::Retention::{self, Dereg, NoDereg};
use halyard_pml::SendOptions;

use crate::job::{Job, LARGE, Transport, exact};
use crate::memory::{Layout, Memory};

/// A job for each protocol that registers, with a buffer on either rank.
fn jobs() -> [(Job, [Memory; 2]); 2] {
    [Capabilities::GET, Capabilities::PUT].map(|ability| {
        let mut job = Job::new(Transport::sim(ability), 2);
        let memories = [(); 2].map(|()| job.memory(LARGE, Layout::Contiguous));
        (job, memories)
    })
}

fn transfer(job: &mut Job, memories: [Memory; 2], retentions: [Retention; 2]) {
    let options = SendOptions { retention: retentions[0], ..SendOptions::default() };
    let send = job.send_from(memories[0], 0, 1, 1, options);
    let receive = job.receive_into(memories[1], 1, exact(0, 1), retentions[1]);
    job.expect_sent(send);
    assert_eq!(job.wait(receive).error, None);
}

/// The registrations made and standing on each rank, as both the PML and the module count them.
#[track_caller]
fn counts(job: &Job) -> [(u64, u64); 2] {
    [0, 1].map(|rank| {
        let (pml, module) = (job[rank].registrations(), job.network().counters(rank as u32));
        assert_eq!((pml.made, pml.made - pml.live), (module.registrations, module.deregistrations));
        (pml.made, pml.live)
    })
}

fn forget(job: &mut Job, memories: [Memory; 2]) {
    (0..).zip(memories).for_each(|(rank, memory)| job[rank].forget(memory.base, memory.len));
}

#[test]
fn source_and_destination_each_release_or_keep_their_registration() {
    for retentions in [[Dereg, Dereg], [Dereg, NoDereg], [NoDereg, Dereg], [NoDereg, NoDereg]] {
        for (mut job, memories) in jobs() {
            (0..3).for_each(|_| transfer(&mut job, memories, retentions));
            assert_eq!(
                counts(&job),
                retentions.map(|retention| if retention == Dereg { (3, 0) } else { (1, 1) })
            );
            forget(&mut job, memories);
            job.assert_clean();
        }
    }
}

#[test]
fn an_eager_message_registers_nothing() {
    for (mut job, memories) in jobs() {
        transfer(&mut job, memories.map(|memory| memory.part(0, 12_000)), [NoDereg; 2]);
        assert_eq!(counts(&job), [(0, 0); 2]);
    }
}

#[test]
fn memory_registered_in_advance_serves_any_part_in_either_direction() {
    for (mut job, memories) in jobs() {
        for (rank, memory) in (0..).zip(memories) {
            // SAFETY: the job owns the memory.
            unsafe { job[rank].register(memory.base, memory.len) }.unwrap();
        }
        transfer(&mut job, memories, [Dereg; 2]);
        transfer(&mut job, memories.map(|memory| memory.part(777, 20_000)), [Dereg; 2]);
        let back = job.send_from(memories[1], 1, 0, 2, SendOptions::default());
        let receive = job.receive_into(memories[0], 0, exact(1, 2), Dereg);
        job.expect_sent(back);
        job.expect_received(receive, 1, 2, LARGE);
        assert_eq!(counts(&job), [(1, 1); 2]);
        forget(&mut job, memories);
        job.assert_clean();
    }
}

#[test]
fn a_kept_registration_does_not_serve_a_range_that_sticks_out() {
    for (mut job, memories) in jobs() {
        transfer(&mut job, memories.map(|memory| memory.part(1, 20_000)), [NoDereg; 2]);
        for offset in [0, 2] {
            transfer(&mut job, memories.map(|memory| memory.part(offset, 20_000)), [Dereg; 2]);
        }
        assert_eq!(counts(&job), [(3, 1); 2]);
        forget(&mut job, memories.map(|memory| memory.part(20_001, 5)));
        assert_eq!(counts(&job), [(3, 1); 2]);
        forget(&mut job, memories.map(|memory| memory.part(20_000, 1)));
        job.assert_clean();
    }
}

#[test]
fn a_pinned_range_registers_on_first_use_and_lasts_until_its_last_unpin() {
    for (mut job, memories) in jobs() {
        let Memory { base, len, .. } = memories[0];
        // SAFETY: the job owns the memory.
        (0..2).for_each(|_| unsafe { job[0].pin(base, len) });
        assert_eq!(counts(&job)[0], (0, 0));
        for offset in [0, 50_000] {
            transfer(&mut job, memories.map(|memory| memory.part(offset, 20_000)), [Dereg; 2]);
        }
        job[0].unpin(base, len);
        assert_eq!(counts(&job), [(1, 1), (2, 0)]);
        job[0].unpin(base, len);
        job.assert_clean();
    }
}

#[test]
fn forgetting_a_registration_in_use_lets_its_transfer_finish() {
    for (mut job, memories) in jobs() {
        let send =
            job.send_from(memories[0], 0, 1, 1, SendOptions { retention: NoDereg, synchronous: false });
        job.settle();
        forget(&mut job, memories);
        assert_eq!(counts(&job)[0], (1, 1));
        let receive = job.receive_into(memories[1], 1, exact(0, 1), Dereg);
        job.expect_sent(send);
        job.expect_received(receive, 0, 1, LARGE);
        job.assert_clean();
    }
}
