//! Loom's check of the ring, the inbox and the sleep flag, on every interleaving that it can tell apart.

use loom::sync::Arc;
use loom::thread;

use super::doorbell::SleepFlag;
use super::inbox::Inbox;
use super::ring::{Consumer, NARROW, Producer, Ring, RingOf, Shape};

fn push(producer: &mut Producer, ring: &Ring, sender: u16, value: u8, len: usize) -> bool {
    let shape = Shape { control: false, is_spaced: false, sender, header_len: 1, len, tray: None };
    // SAFETY: each model has one producer at a time, and the lengths are small.
    unsafe { producer.push(ring, shape, &value, |payload| payload.write_bytes(value, len)) }
}

fn try_pop(consumer: &mut Consumer, ring: &Ring) -> Option<u8> {
    let shape = consumer.peek(ring)?;
    // SAFETY: the frame was published with these lengths.
    Some(consumer.pop(ring, shape, |frame| unsafe {
        assert!(
            std::slice::from_raw_parts(frame.payload, shape.len).iter().all(|byte| *byte == *frame.header)
        );
        *frame.header
    }))
}

fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}

#[test]
fn a_ring_delivers_in_order_across_a_lap() {
    loom::model(|| {
        let ring = Arc::new(RingOf::<NARROW>::default());
        let theirs = Arc::clone(&ring);
        let sender = thread::spawn(move || {
            let mut producer = Producer::default();
            for (value, len) in [(1, 8), (2, 100), (3, 8), (4, 128)] {
                until(|| push(&mut producer, &*theirs, 0, value, len).then_some(()));
            }
        });
        let mut consumer = Consumer::default();
        assert_eq!([(); 4].map(|()| until(|| try_pop(&mut consumer, &*ring))), [1, 2, 3, 4]);
        sender.join().unwrap();
    });
}

#[test]
fn an_inbox_loses_no_frame_of_two_senders() {
    loom::model(|| {
        let inbox = Arc::new(Inbox::default());
        let send = |inbox: &Inbox, sender: u16| {
            let write = |producer: &mut Producer| push(producer, inbox.ring(), sender, sender as u8, 8);
            until(|| (inbox.with_producer(sender, write) == Ok(true)).then_some(()));
        };
        let theirs = Arc::clone(&inbox);
        let other = thread::spawn(move || send(&theirs, 1));
        send(&inbox, 2);
        let mut consumer = Consumer::default();
        let mut values = [(); 2].map(|()| until(|| try_pop(&mut consumer, inbox.ring())));
        values.sort_unstable();
        assert_eq!(values, [1, 2]);
        other.join().unwrap();
    });
}

#[test]
fn a_sleeper_sees_the_frame_or_is_woken() {
    loom::model(|| {
        let shared = Arc::new((RingOf::<NARROW>::default(), SleepFlag::default()));
        let theirs = Arc::clone(&shared);
        let sender = thread::spawn(move || {
            assert!(push(&mut Producer::default(), &theirs.0, 0, 1, 8));
            theirs.1.is_raised() && theirs.1.claim()
        });
        shared.1.raise();
        let seen = try_pop(&mut Consumer::default(), &shared.0).is_some();
        let woken = sender.join().unwrap();
        assert!(seen || woken);
    });
}
