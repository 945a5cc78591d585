//! Gets whose target helps for a moment, with little room to do so, and then leaves.

use halyard_host::heap::Heap;

use crate::conformance::cases::one_sided::Operation;
use crate::conformance::{Fixture, Job, pattern};
use crate::shm::segment::RINGS;
use crate::shm::{LargeCopy, Shm, ShmConfig};
use crate::{Access, Outcome, RemoteMemory, Token, Transfer};

const ORIGIN: usize = 0;
const TARGET: usize = 1;
const LEN: usize = 300 << 10;
const WAYS: [LargeCopy; 3] = [LargeCopy::Ring, LargeCopy::Kernel, LargeCopy::Pull];

/// A job in which the target writes to the origin's shared FIFO, since others have all the rings.
fn without_ring(fixture: Fixture) -> Job {
    let mut job = Job::new(fixture, RINGS + 2);
    for other in 2..RINGS + 2 {
        (0..100).for_each(|_| job.send(other, ORIGIN, b"busy", &[]));
        job.away.push(other);
    }
    job
}

/// Posts a get of `source` from `target`, which arrives in `copy`. Both must stay until it has ended.
fn start_get(job: &mut Job, target: usize, source: &[u8], key: u64, copy: &mut [u8]) {
    let remote = RemoteMemory { address: source.as_ptr() as u64, key };
    let (local, len) = (copy.as_mut_ptr(), source.len());
    let transfer = Transfer { local, local_key: Default::default(), remote, len, token: Token(0) };
    let outcome = Operation::Get.try_once(&mut job[ORIGIN], target, transfer);
    assert!(matches!(outcome, Outcome::Done | Outcome::Posted));
}

fn gets_end_without_their_target(mut job: Job, access: Access) {
    let mut source = pattern(1, LEN);
    // SAFETY: the source outlives the registration.
    let region = unsafe { job[TARGET].btl.register(source.as_mut_ptr(), LEN, access) }.unwrap();
    job.away.push(TARGET);
    job.send(ORIGIN, TARGET, b"hello", &[]);
    job.send(TARGET, ORIGIN, b"hello", &[]);
    // Each count leaves another number of slots or bytes, down to none.
    for (count, payload) in (180..=256).map(|count| (count, 0)).chain((0..=16).map(|count| (count, 16000))) {
        let mut copy = vec![0; LEN];
        start_get(&mut job, TARGET, &source, region.key, &mut copy);
        (0..count).for_each(|_| _ = job[TARGET].try_send(ORIGIN, b"burst", &[0; 16000][..payload]));
        (0..3).for_each(|_| _ = job[TARGET].poll());
        job.until("the get", |job| job[ORIGIN].is_settled());
        assert!(copy == source, "after {count} sends of {payload} bytes");
        while job.step() {}
    }
    job[TARGET].btl.deregister(region);
}

#[test]
fn the_origin_finishes_any_get_that_cma_can_copy() {
    for way in WAYS {
        gets_end_without_their_target(Job::new(super::fixture(way), 2), Access::REMOTE_READ);
        gets_end_without_their_target(without_ring(super::fixture(way)), Access::REMOTE_READ);
    }
}

#[test]
fn the_progress_thread_finishes_an_unattended_get_that_cma_cannot_copy() {
    for way in WAYS {
        gets_end_without_their_target(Job::new(super::denied::fixture(way), 2), Access::all());
        gets_end_without_their_target(without_ring(super::denied::fixture(way)), Access::all());
    }
}

#[test]
fn a_stream_from_one_target_does_not_starve_a_get_from_another() {
    let (mut job, source) = (Job::new(super::fixture(LargeCopy::Ring), 3), pattern(2, 64 << 10));
    job.connect(ORIGIN, TARGET);
    job.connect(ORIGIN, 2);
    job.away.push(TARGET);
    let [mut starved, mut stream] = [(); 2].map(|()| vec![0; source.len()]);
    start_get(&mut job, TARGET, &source, 0, &mut starved);
    job.until("the starved get", |job| {
        start_get(job, 2, &source, 0, &mut stream);
        while job[2].poll() | job[ORIGIN].poll() {}
        starved == source
    });
    job.until("the stream", |job| job[ORIGIN].is_settled());
}

#[test]
fn each_side_copies_its_half_of_a_get_between_heaps_without_cma_or_the_other() {
    super::denied::deny_cma();
    let (tables, opened) = std::sync::mpsc::channel();
    let open = move |directory| {
        Shm::new(directory, ShmConfig::default()).inspect(|shm| _ = tables.send(shm.arena_table())).unwrap()
    };
    let (mut job, mut heaps) = (Job::new(Fixture::new(open), 2), [Heap::new(), Heap::new()]);
    // SAFETY: each table is new, and each block is that long, zero-filled, and outlives its use.
    let [copy, source] = heaps.each_mut().map(|heap| unsafe {
        heap.list_in(opened.recv().unwrap());
        std::slice::from_raw_parts_mut(heap.allocate(LEN, 1).unwrap().0, LEN)
    });
    source.copy_from_slice(&pattern(3, LEN));
    job.connect(ORIGIN, TARGET);
    start_get(&mut job, TARGET, source, 0, copy);
    (0..2).for_each(|_| _ = job[TARGET].poll());
    assert!(copy[..LEN / 2] == source[..LEN / 2] && copy != source);
    job.away.push(TARGET);
    job.until("the get", |job| job[ORIGIN].is_settled());
    assert!(copy == source);
}
