//! Loom's check of publishing, fetching and reusing pieces, on a segment with two slots and two units a rank.

use std::pin::pin;

use halyard_host::shared_memory::SharedMemory;
use halyard_host::sync::UnsafeCell;
use halyard_pml::PeerId;
use loom::sync::Arc;
use loom::thread;

use super::dispatch::resume;
use super::operation::Operation;
use super::segment::{Flags, Header, INLINE, Segment, Slot, UNIT};
use crate::config::Permit;
use crate::{Budget, Config, Error, Form};

/// Loom cannot see the bytes of a piece. So each place that a piece can have gets a cell, which stands for them.
struct Payloads(Vec<(usize, UnsafeCell<usize>)>);

// SAFETY: loom checks every access.
unsafe impl Sync for Payloads {}

struct Rank {
    segment: Segment,
    payloads: Arc<Payloads>,
}

impl Rank {
    fn payload(&self, place: *const u8) -> &UnsafeCell<usize> {
        let offset = place.addr() - self.segment.at(0).addr();
        &self.payloads.0.iter().find(|(at, _)| *at == offset).expect("a piece has a known place").1
    }

    fn publish(&self, op: Operation<'_>, round: usize, place: *mut u8, value: usize) {
        // SAFETY: loom checks the access.
        self.payload(place).with_mut(|payload| unsafe { payload.write(value) });
        op.publish(round, place);
    }

    fn read(&self, piece: *const u8) -> usize {
        // SAFETY: as above.
        self.payload(piece).with(|payload| unsafe { payload.read() })
    }

    fn succeed(&self, work: impl AsyncFnOnce(Operation<'_>)) {
        self.run(work).unwrap();
    }

    /// Runs one operation, as a driver would.
    fn run(&self, work: impl AsyncFnOnce(Operation<'_>)) -> Result<(), Error> {
        // SAFETY: each rank has one thread, and the future is never resumed after the end.
        unsafe {
            let mut future = pin!(work(Operation::new(&self.segment, &[1, 1])));
            let mut drive = || {
                while let Some(awaited) = resume(&self.segment, future.as_mut()).map_err(|error| *error)? {
                    until(|| self.segment.poll(awaited))?;
                }
                Ok(())
            };
            let result = drive();
            self.segment.end(result.as_ref().err());
            result
        }
    }
}

/// A second fruitless attempt shows nothing new, so loom does not branch after one.
fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    attempt().unwrap_or_else(|| {
        loop {
            thread::yield_now();
            match attempt() {
                Some(value) => break value,
                None => loom::skip_branch(),
            }
        }
    })
}

/// Two ranks' views of one segment. Loom's atomics are not valid as zeroes, so they are written first.
fn two_ranks() -> [Rank; 2] {
    static BUDGET: Budget = Budget::new(usize::MAX);
    let created = SharedMemory::create(Segment::len(2)).unwrap();
    let attached = SharedMemory::attach(&created.handle()).unwrap();
    let slot = |_| Slot {
        round: 0.into(),
        signature: Default::default(),
        offset: 0.into(),
        inline: [0; INLINE].into(),
    };
    let flags = || Flags { position: 0.into(), cause: 0.into(), slots: std::array::from_fn(slot) };
    // SAFETY: the memory starts with room for a header and each rank's flags. No model uses the combining tree.
    unsafe {
        (&raw mut (*created.as_ptr().cast::<Header>()).sleepers).write(0.into());
        created.as_ptr().add(size_of::<Header>()).cast::<[Flags; 2]>().write([flags(), flags()]);
    }
    let segments = [(0, created), (1, attached)].map(|(me, memory)| {
        let permit = Permit::take(&Config { segments: Some(&BUDGET), ..Config::default() }, Form::Blocking);
        Segment::new(memory, permit.unwrap(), me, &[(0, PeerId(0)), (1, PeerId(1))]).unwrap()
    });
    let first = &segments[0];
    let slots = (0..2)
        .flat_map(|rank| &first.flags(rank).slots)
        .map(|it| it.inline.get().addr() - first.at(0).addr());
    let units = (Segment::ring(0, 2)..Segment::ring(2, 2)).step_by(UNIT);
    let bounce_buffers = (0..4).map(|index| Segment::ring(2, 2) + index * super::segment::PIECE);
    let places = slots.chain(units).chain(bounce_buffers).chain([first.slice(0).addr() - first.at(0).addr()]);
    let payloads = Arc::new(Payloads(places.map(|at| (at, UnsafeCell::new(0))).collect()));
    segments.map(|segment| Rank { segment, payloads: Arc::clone(&payloads) })
}

fn model(work: fn(&Rank)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.check(move || {
        let [first, second] = two_ranks().map(Box::new);
        let other = thread::spawn(move || work(&second));
        work(&first);
        other.join().unwrap();
    });
}

/// Rank 0 publishes a piece of each of these `lens`, in one operation.
fn broadcast(rank: &Rank, lens: &[usize], salt: usize) {
    rank.succeed(async |op| {
        for (round, &len) in lens.iter().enumerate() {
            match op.me() {
                0 => rank.publish(op, round, op.reserve(round, len).await, salt + round),
                _ => assert_eq!(rank.read(op.fetch(0, round).await), salt + round),
            }
            op.finish(round, lens.len());
        }
    });
}

#[test]
fn a_slot_is_reused_only_after_its_reader_has_finished() {
    model(|rank| broadcast(rank, &[8, 8, 8], 1));
}

#[test]
fn a_ring_is_reused_only_after_its_reader_has_finished() {
    model(|rank| broadcast(rank, &[2 * UNIT, UNIT], 1));
}

#[test]
fn a_root_may_run_operations_ahead() {
    model(|rank| (1..4).for_each(|salt| broadcast(rank, &[8], salt)));
}

#[test]
fn two_ranks_reuse_slots_and_bounce_buffers_on_the_strength_of_each_other_s_pieces() {
    model(|rank| {
        for salt in [10, 20, 30] {
            rank.succeed(async |op| {
                rank.publish(op, 0, op.reserve_exchanged(0, UNIT).await, salt + op.me());
                let piece = op.fetch(1 - op.me(), 0).await;
                assert_eq!(rank.read(piece), salt + 1 - op.me());
                op.recycle(piece);
                op.all_have_come();
            });
        }
    });
}

#[test]
fn the_scratch_area_is_free_once_it_has_been_acquired() {
    model(|rank| {
        for salt in [1, 2] {
            rank.succeed(async |op| {
                if op.me() == 0 {
                    op.acquire_scratch(0).await;
                    op.reserve(0, 0).await;
                    rank.publish(op, 0, op.segment.slice(0), salt);
                } else {
                    assert_eq!(rank.read(op.fetch(0, 0).await), salt);
                }
            });
        }
    });
}

#[test]
fn a_rank_that_gives_up_passes_its_cause_on_and_stays_in_step() {
    model(|rank| {
        let result =
            rank.run(async |op| if op.me() == 0 { op.fail(Error::Revoked).await } else { op.meet().await });
        assert_eq!(result, Err(Error::Revoked));
        broadcast(rank, &[8], 1);
    });
}
