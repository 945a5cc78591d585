//! Loom's check of both locks, on the real code and with its memory orderings.
//!
//! The data that a lock protects is a cell of loom's, which reports any two accesses that the lock fails to order.

use std::cell::Cell;
use std::time::{Duration, Instant};

use halyard_btl::AtomicOp;
use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::thread;

use super::LockKind::{Exclusive, Shared};
use super::memory::UNFAIR_PERIOD;
use super::{AccumulateGuard, LockKind, LockMemory, Mutex, RwLock, Word, apply, read};
use crate::error::Result;

struct Target {
    words: Vec<Word>,
    counter: UnsafeCell<u32>,
}

/// One rank's view of the target. Its clock advances only when it backs off, so every run is repeatable.
struct Origin {
    target: Arc<Target>,
    rank: usize,
    now: Cell<Instant>,
}

impl LockMemory for &Origin {
    fn apply(&self, index: usize, op: AtomicOp) -> Result<u64> {
        Ok(apply(&self.target.words[index], op))
    }

    fn read(&self, values: &mut [u64]) -> Result {
        read(&self.target.words, values);
        Ok(())
    }

    fn has_failed(&self, _rank: usize) -> bool {
        false
    }

    fn back_off(&self, _attempts: u32) -> Result {
        self.now.set(self.now.get() + UNFAIR_PERIOD + Duration::from_nanos(1));
        thread::yield_now();
        Ok(())
    }

    fn now(&self) -> Instant {
        self.now.get()
    }
}

impl Origin {
    fn access(&self, kind: LockKind) {
        // SAFETY: loom panics before an access that races.
        match kind {
            Shared => _ = self.target.counter.with(|counter| unsafe { *counter }),
            Exclusive => self.target.counter.with_mut(|counter| unsafe { *counter += 1 }),
        }
    }
}

/// Runs `work` as ranks 0 and 1 on a lock of so many `words`, and checks that no update is lost.
fn check(words: usize, updates: u32, work: impl Fn(&Origin) + Copy + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.check(move || {
        let words = (0..words).map(|_| Word::new(0)).collect();
        let target = Arc::new(Target { words, counter: UnsafeCell::new(0) });
        let [first, second] =
            [0, 1].map(|rank| Origin { target: target.clone(), rank, now: Instant::now().into() });
        let other = thread::spawn(move || work(&second));
        work(&first);
        other.join().unwrap();
        // SAFETY: the other thread has ended.
        assert_eq!(target.counter.with(|counter| unsafe { *counter }), updates);
    });
}

fn check_window_lock(domains: usize, kinds: [LockKind; 2]) {
    let writers = kinds.iter().filter(|&&kind| kind == Exclusive).count();
    check(RwLock::words(2, domains), writers as u32, move |origin| {
        let (rank, kind) = (origin.rank, kinds[origin.rank]);
        let lock = RwLock { rank, domain: rank % domains, members: 2, domains };
        lock.acquire(kind, &origin).unwrap();
        origin.access(kind);
        lock.release(kind, &origin).unwrap();
    });
}

#[test]
fn the_window_lock_excludes_a_second_writer() {
    check_window_lock(1, [Exclusive, Exclusive]);
}

#[test]
fn the_window_lock_keeps_a_reader_and_a_writer_apart() {
    check_window_lock(1, [Shared, Exclusive]);
}

#[test]
fn the_window_lock_excludes_across_domains() {
    check_window_lock(2, [Exclusive, Exclusive]);
    check_window_lock(2, [Shared, Exclusive]);
}

fn update_under_mutex(origin: &Origin, domains: usize) {
    let mutex = Mutex { memory: origin, rank: origin.rank, domain: origin.rank % domains, domains };
    mutex.acquire(origin.rank == 0).unwrap();
    origin.access(Exclusive);
    mutex.release().unwrap();
}

#[test]
fn the_accumulate_lock_excludes_between_its_fast_and_slow_paths() {
    check(2, 2, |origin| {
        match AccumulateGuard::try_lock(origin.target.words.first_chunk().unwrap(), origin.rank) {
            Some(_guard) => origin.access(Exclusive),
            None => update_under_mutex(origin, 1),
        }
    });
}

#[test]
fn the_accumulate_lock_excludes_across_domains() {
    check(4, 2, |origin| update_under_mutex(origin, 2));
}
