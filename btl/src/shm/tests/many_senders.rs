//! More senders than rings, and senders that die in the middle of a frame.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use halyard_host::shared_memory::{SharedHandle, SharedMemory};
use zerocopy::FromBytes;

use crate::conformance::cases::sends::{assert_numbered, try_numbered};
use crate::conformance::{Job, pattern};
use crate::shm::LargeCopy;
use crate::shm::fifo::ring::Shape;
use crate::shm::segment::{RINGS, Segment};
use crate::sim::Random;
use crate::{Outcome, PeerId};

/// Enough frames to make a sender count as busy.
const BURST: usize = 100;

/// Ranks that all send numbered messages to rank 0.
struct Senders {
    job: Job,
    /// The segment of rank 0.
    home: Segment,
    sent: Vec<usize>,
}

fn len(number: usize) -> usize {
    [0, 30, 500, 8][number % 4]
}

/// Stops a sender where it stands, with no message.
fn die() -> ! {
    resume_unwind(Box::new(()))
}

impl Senders {
    fn new(senders: usize) -> Self {
        let mut job = Job::unacquainted(super::fixture(LargeCopy::Ring), senders + 1);
        (1..=senders).for_each(|sender| job.add(sender, 0));
        let handle = SharedHandle::read_from_bytes(&job[0].btl.address()).unwrap();
        let home = Segment::of(SharedMemory::attach(&handle).unwrap()).unwrap();
        Self { job, home, sent: vec![0; senders + 1] }
    }

    fn send(&mut self, from: usize, count: usize) {
        for number in self.sent[from]..self.sent[from] + count {
            self.job.send(from, 0, &number.to_le_bytes(), &pattern(number, len(number)));
        }
        self.sent[from] += count;
    }

    /// Only a sender with a ring can send while another holds the shared FIFO's lock.
    fn has_ring(&mut self, sender: usize) -> bool {
        while self.job.step() {}
        let number = self.sent[sender];
        let send = |_: &mut _| try_numbered(&mut self.job[sender], 0, number, len(number));
        let sent = self.home.shared_fifo.with_producer(0, send) == Ok(Outcome::Done);
        self.sent[sender] += usize::from(sent);
        sent
    }

    fn with_rings(&mut self) -> Vec<usize> {
        (1..self.sent.len()).filter(|&sender| self.has_ring(sender)).collect()
    }

    fn die_while_filling(&mut self, sender: usize) {
        while self.job.step() {}
        let mut fill = |place: *mut u8| {
            // SAFETY: half of the room that was asked for.
            unsafe { place.write_bytes(0xee, 250) };
            die()
        };
        let send = || self.job[sender].btl.send(PeerId(0), b"torn", 500, &mut fill);
        assert!(catch_unwind(AssertUnwindSafe(send)).is_err());
        self.job.end(sender);
    }

    /// Checks that exactly what was sent has arrived, in each sender's order.
    fn assert_all_arrived(mut self) {
        while self.job.step() {}
        let messages = self.job.receive(0, self.sent.iter().sum());
        self.sent.iter().enumerate().for_each(|(from, &count)| assert_numbered(&messages, from, count, len));
    }
}

#[test]
fn only_busy_senders_get_rings_and_the_rest_share_a_fifo() {
    let mut senders = Senders::new(2 * RINGS);
    (1..=2 * RINGS).for_each(|sender| senders.send(sender, 3));
    assert_eq!(senders.with_rings(), []);
    (1..=RINGS + 1).for_each(|sender| senders.send(sender, BURST));
    assert_eq!(senders.with_rings(), Vec::from_iter(1..=RINGS));
    senders.assert_all_arrived();
}

#[test]
fn a_quiet_sender_gives_its_ring_to_a_busy_one_and_can_win_one_back() {
    let mut senders = Senders::new(RINGS + 1);
    (1..=RINGS).for_each(|sender| senders.send(sender, BURST));
    let mut outsider = RINGS + 1;
    for _ in 0..3 {
        senders.send(outsider, 20 * BURST);
        let with_rings = senders.with_rings();
        assert!(with_rings.contains(&outsider), "{with_rings:?}");
        outsider = (1..).find(|sender| !with_rings.contains(sender)).unwrap();
    }
    senders.assert_all_arrived();
}

#[test]
fn order_holds_while_senders_move_between_the_shared_fifo_and_rings() {
    const SENDERS: usize = RINGS + 6;
    for seed in 0..4 {
        let (mut senders, mut random) = (Senders::new(SENDERS), Random::new(seed));
        let (mut had_ring, mut evictions) = (Vec::new(), 0);
        for round in 1..=600 {
            senders.send(1 + random.below(SENDERS as u64) as usize, random.pick(&[1, 5, BURST, 3 * BURST]));
            // Ranks poll out of step, so that moves and evictions cross the frames around them.
            senders.job[random.below(SENDERS as u64 + 1) as usize].poll();
            if round % 50 == 0 {
                let has_ring = senders.with_rings();
                evictions += had_ring.iter().filter(|sender| !has_ring.contains(sender)).count();
                had_ring = has_ring;
            }
        }
        assert!(evictions > 5, "only {evictions} senders were seen to lose a ring");
        senders.assert_all_arrived();
    }
}

#[test]
fn a_sender_that_dies_while_writing_to_its_ring_is_reported_and_frees_it() {
    let mut senders = Senders::new(RINGS + 1);
    (1..=RINGS).for_each(|sender| senders.send(sender, BURST));
    assert!(senders.has_ring(1));
    senders.die_while_filling(1);
    senders.job.watches.push((0, 1));
    senders.job.until("the loss", |job| !job[0].events.losses.is_empty());
    senders.send(RINGS + 1, BURST);
    assert!((2..=RINGS + 1).all(|sender| senders.has_ring(sender)));
    senders.assert_all_arrived();
}

#[test]
fn a_sender_that_dies_while_writing_to_the_shared_fifo_blocks_nobody() {
    let mut senders = Senders::new(RINGS + 1);
    senders.send(1, 3);
    senders.die_while_filling(1);
    assert_eq!(senders.home.shared_fifo.with_producer(0, |_| ()), Err(0), "the dead sender holds the lock");
    senders.send(2, 3 * BURST);
    senders.send(3, 3);
    senders.assert_all_arrived();
}

#[test]
fn a_frame_that_was_published_just_before_a_death_is_kept() {
    let mut senders = Senders::new(RINGS + 1);
    senders.send(1, 2);
    let (shared_fifo, header, bytes) = (&senders.home.shared_fifo, 2_usize.to_le_bytes(), pattern(2, len(2)));
    let shape = Shape { header_len: header.len(), len: bytes.len(), ..Shape::default() };
    // Rank 1 was the first to enrol, so its number is 0.
    let publish_and_die = || {
        shared_fifo.with_producer(0, |producer| {
            // SAFETY: the ring gives room for the shape's length.
            producer.push(shape, &header, |to| unsafe { to.copy_from(bytes.as_ptr(), bytes.len()) });
            die()
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(publish_and_die)).is_err());
    senders.sent[1] += 1;
    senders.job.end(1);
    senders.job.away.push(0);
    senders.send(2, 5);
    senders.job.away.clear();
    senders.assert_all_arrived();
}

#[test]
fn the_lock_of_a_living_sender_is_never_taken_over() {
    let mut senders = Senders::new(RINGS + 1);
    senders.send(1, 1);
    senders.send(2, 1);
    assert!((0..1000).all(|_| !senders.has_ring(2)));
    senders.assert_all_arrived();
}
