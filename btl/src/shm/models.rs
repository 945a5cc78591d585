//! Loom's check of the ring, the shared FIFO, the claims and the sleep flag, on every interleaving.

use halyard_host::sync::{AtomicU32, Lines, join_fences, light_fence};
use loom::sync::Arc;
use loom::sync::atomic::Ordering::Relaxed;
use loom::thread;

use super::bulk::claim::{Claim, End};
use super::doorbell::SleepFlag;
use super::fifo::ring::{Consumer, DEFAULT_LEN, Producer, Ring, RingOf, Shape};
use super::fifo::shared::SharedFifo;

fn producer(ring: &Ring) -> Producer {
    // SAFETY: each model keeps its ring, and makes one producer for it.
    unsafe { Producer::new(ring, Default::default()) }
}

fn consumer(ring: &Ring) -> Consumer {
    // SAFETY: likewise.
    unsafe { Consumer::new(ring) }
}

fn push(producer: &mut Producer, value: u8, len: usize) -> bool {
    // SAFETY: the ring gives room for the payload.
    producer.push(Shape { header_len: 1, len, ..Shape::default() }, &value, |to| unsafe {
        to.write_bytes(value, len)
    })
}

fn try_pop(consumer: &mut Consumer) -> Option<u8> {
    let shape = consumer.peek()?;
    // SAFETY: the frame was published with this shape.
    Some(unsafe {
        consumer.pop(shape, |frame| {
            assert!(
                std::slice::from_raw_parts(frame.payload, shape.len)
                    .iter()
                    .all(|byte| *byte == *frame.header)
            );
            *frame.header
        })
    })
}

fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}

/// The last payload lies where the first did. Every interleaving of so many frames would take too long.
#[test]
fn a_ring_delivers_in_order_across_a_lap() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(|| {
        let ring = Arc::new(RingOf::<DEFAULT_LEN>::default());
        let (mut producer, mut consumer) = (producer(&*ring), consumer(&*ring));
        let sender = thread::spawn(move || {
            for (value, len) in [(1, 100), (2, 128), (3, 128), (4, 128), (5, 128)] {
                until(|| push(&mut producer, value, len).then_some(()));
            }
        });
        assert_eq!([(); 5].map(|()| until(|| try_pop(&mut consumer))), [1, 2, 3, 4, 5]);
        sender.join().unwrap();
    });
}

#[test]
fn a_shared_fifo_loses_no_frame_of_two_senders() {
    loom::model(|| {
        let fifo = Arc::new(SharedFifo::default());
        let send = |fifo: &SharedFifo, sender: u16| {
            let write = |producer: &mut Producer| push(producer, sender as u8, 100);
            until(|| (fifo.with_producer(sender, write) == Ok(true)).then_some(()));
        };
        let (theirs, mut consumer) = (Arc::clone(&fifo), consumer(fifo.ring()));
        let other = thread::spawn(move || send(&theirs, 1));
        send(&fifo, 2);
        let mut values = [(); 2].map(|()| until(|| try_pop(&mut consumer)));
        values.sort_unstable();
        assert_eq!(values, [1, 2]);
        other.join().unwrap();
    });
}

/// The target writes two pages, finds no room to say so for the second, and gives it back.
#[test]
fn origin_and_target_never_write_one_page_at_once_and_miss_none() {
    const PAGE: u32 = 4096;
    loom::model(|| {
        let (shared, len) = (Arc::new((Claim::default(), Lines::new(3 * 64))), 3 * PAGE);
        let write = |pages: &Lines, at: u32| pages.note_write(Some((at / PAGE) as usize * 64), 64);
        shared.0.open(1, len);
        let theirs = Arc::clone(&shared);
        let target = thread::spawn(move || {
            let range = theirs.0.take(1, len, 2 * PAGE, End::Front)?;
            range.clone().step_by(PAGE as usize).for_each(|at| write(&theirs.1, at));
            theirs.0.give_back(1, range.start + PAGE);
            Some(range.start)
        });
        let read = |done: &mut Vec<u32>| {
            while let Some(range) = shared.0.take(1, len, PAGE, End::Back) {
                write(&shared.1, range.start);
                done.push(range.start);
            }
        };
        let mut done = Vec::new();
        read(&mut done);
        done.extend(target.join().unwrap());
        read(&mut done);
        done.sort_unstable();
        assert_eq!(done, [0, PAGE, 2 * PAGE]);
    });
}

#[test]
fn a_sleeper_sees_the_frame_or_is_woken() {
    loom::model(|| {
        join_fences();
        let (ring, flag) = (Arc::new(RingOf::<DEFAULT_LEN>::default()), Arc::new(SleepFlag::default()));
        let (mut producer, mut consumer, theirs) = (producer(&*ring), consumer(&*ring), Arc::clone(&flag));
        let sender = thread::spawn(move || push(&mut producer, 1, 8) && theirs.is_raised() && theirs.claim());
        flag.raise();
        let is_seen = try_pop(&mut consumer).is_some();
        assert!(sender.join().unwrap() || is_seen);
    });
}

/// Shows that the model above depends on the sleeper's heavy fence.
#[test]
#[should_panic = "both loads came first"]
fn two_light_fences_order_nothing() {
    loom::model(|| {
        join_fences();
        let flags = Arc::new([AtomicU32::new(0), AtomicU32::new(0)]);
        let run = |flags: &[AtomicU32; 2], me: usize| {
            flags[me].store(1, Relaxed);
            light_fence();
            flags[1 - me].load(Relaxed)
        };
        let theirs = Arc::clone(&flags);
        let other = thread::spawn(move || run(&theirs, 1));
        assert!(run(&flags, 0) + other.join().unwrap() > 0, "both loads came first");
    });
}
