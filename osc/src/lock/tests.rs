//! Both locks in plain memory, with a thread for each rank.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use halyard_btl::AtomicOp;

use super::LockKind::{Exclusive, Shared};
use super::mutex::{NEXT, id_of};
use super::rw::{ADMITS_READERS, FIRST_BLOCK, Flag, WRITER};
use super::{LockKind, LockMemory, Mutex, RwLock};
use crate::error::Result;

const NOBODY: u64 = u64::MAX;

/// A lock that changes threads at every step, and fails a wait that has no end.
struct Plain {
    words: Vec<AtomicU64>,
    lost: AtomicU64,
    /// Time stands still unless a test moves it, or it is `running`.
    start: Instant,
    micros: AtomicU64,
    running: AtomicBool,
}

impl LockMemory for &Plain {
    fn apply(&self, index: usize, op: AtomicOp) -> Result<u64> {
        thread::yield_now();
        Ok(op.apply(&self.words[index]))
    }

    fn read(&self, words: &mut [u64]) -> Result {
        for (index, (value, word)) in words.iter_mut().zip(&self.words).enumerate() {
            *value = word.load(SeqCst);
            if index < 4 {
                thread::yield_now();
            }
        }
        Ok(())
    }

    fn has_failed(&self, rank: usize) -> bool {
        self.lost.load(SeqCst) == rank as u64
    }

    fn back_off(&self, attempts: u32) -> Result {
        assert!(attempts < 100_000, "the wait has no end");
        self.micros.fetch_add(if self.running.load(SeqCst) { 200 } else { 0 }, SeqCst);
        thread::sleep(Duration::from_micros(20));
        Ok(())
    }

    fn now(&self) -> Instant {
        self.start + Duration::from_micros(self.micros.load(SeqCst))
    }
}

impl Plain {
    fn new(words: usize) -> Self {
        let words = (0..words).map(|_| 0.into()).collect();
        let (lost, start) = (NOBODY.into(), Instant::now());
        Self { words, lost, start, micros: 0.into(), running: true.into() }
    }

    /// One of each shape, with four ranks that are spread over its words.
    fn all() -> impl Iterator<Item = (Self, [RwLock; 4])> {
        [(4, 1), (4, 2), (64, 1), (64, 2)].into_iter().map(move |(members, domains)| {
            let handle = |rank| RwLock { rank, domain: rank % domains, members, domains };
            (Self::new(RwLock::words(members, domains)), [0, 1, members - 2, members - 1].map(handle))
        })
    }

    fn ticket(&self, handle: RwLock) -> u64 {
        self.words[handle.flag_words() + handle.rank].load(SeqCst)
    }

    fn hold(&self, handle: RwLock, kind: LockKind, work: impl FnOnce()) {
        handle.acquire(kind, &self).unwrap();
        work();
        handle.release(kind, &self).unwrap();
    }
}

fn wait_for(is_over: impl Fn() -> bool) {
    while !is_over() {
        thread::sleep(Duration::from_micros(20));
    }
}

#[test]
fn a_writer_is_alone_in_every_shape_of_lock() {
    for (lock, handles) in Plain::all() {
        let inside = AtomicI64::new(0);
        let work = |handle: RwLock| {
            for turn in 0..100 {
                let (kind, weight) =
                    if (turn + handle.rank).is_multiple_of(3) { (Shared, 1) } else { (Exclusive, 100) };
                lock.hold(handle, kind, || {
                    let others = inside.fetch_add(weight, SeqCst);
                    assert!(others == 0 || others + weight < 100, "{kind:?} beside {others}");
                    thread::yield_now();
                    inside.fetch_sub(weight, SeqCst);
                });
            }
        };
        thread::scope(|scope| _ = handles.map(|handle| scope.spawn(move || work(handle))));
        assert!(lock.words[..handles[0].flag_words()].iter().all(|word| word.load(SeqCst) == 0));
    }
}

#[test]
fn a_dead_holder_or_waiter_blocks_nobody() {
    for left_behind in [Flag::Reading, Flag::Writing, Flag::Waiting] {
        for (lock, [first, dead, third, fourth]) in Plain::all() {
            dead.change(Flag::Idle, left_behind, &&lock).unwrap();
            lock.words[dead.flag_words() + dead.rank].store(WRITER, SeqCst);
            lock.lost.store(1, SeqCst);
            for (handle, kind) in
                [(first, Shared), (third, Exclusive), (fourth, Exclusive), (first, Exclusive)]
            {
                lock.hold(handle, kind, || ());
            }
        }
    }
}

#[test]
fn waiters_get_the_lock_in_the_order_in_which_they_came() {
    for (lock, [holder, late, middle, early]) in Plain::all() {
        let (lock, order) = (&lock, &std::sync::Mutex::new(Vec::new()));
        let take = |handle: RwLock, kind| lock.hold(handle, kind, || order.lock().unwrap().push(handle.rank));
        thread::scope(|scope| {
            lock.hold(holder, Exclusive, || {
                for (handle, kind) in [(early, Exclusive), (middle, Shared), (late, Exclusive)] {
                    scope.spawn(move || take(handle, kind));
                    wait_for(|| lock.ticket(handle) != 0);
                }
                lock.running.store(false, SeqCst);
            });
            take(holder, Shared);
        });
        assert_eq!(*order.lock().unwrap(), [early, middle, late, holder].map(|handle| handle.rank));
    }
}

#[test]
fn readers_pass_a_writer_freely_once_a_holder_has_outlasted_it() {
    for (lock, [holder, writer, late, _]) in Plain::all() {
        thread::scope(|scope| {
            lock.hold(holder, Shared, || {
                scope.spawn(|| lock.hold(writer, Exclusive, || ()));
                wait_for(|| lock.ticket(writer) != 0);
                lock.hold(late, Shared, || assert!((&lock).now() >= lock.start + FIRST_BLOCK));
                for _ in 0..20 {
                    lock.micros.fetch_add(1_000_000, SeqCst);
                    lock.hold(late, Shared, || assert!(lock.ticket(writer) & ADMITS_READERS != 0));
                }
            });
        });
    }
}

#[test]
fn readers_whose_long_holds_overlap_do_not_starve_a_writer() {
    for (lock, [writer, readers @ ..]) in Plain::all() {
        let (lock, has_written, hold) = (&lock, &AtomicBool::new(false), 3 * FIRST_BLOCK);
        let wait_until = |end| wait_for(|| has_written.load(SeqCst) || lock.now() >= end);
        thread::scope(|scope| {
            for (index, reader) in readers.into_iter().enumerate() {
                scope.spawn(move || {
                    wait_until(lock.start + index as u32 * FIRST_BLOCK);
                    for _ in 0..30 {
                        lock.hold(reader, Shared, || wait_until(lock.now() + hold));
                    }
                    assert!(has_written.load(SeqCst));
                });
            }
            wait_for(|| lock.words[..writer.flag_words()].iter().any(|word| word.load(SeqCst) != 0));
            lock.hold(writer, Exclusive, || has_written.store(true, SeqCst));
        });
    }
}

fn mutex(words: &Plain, rank: usize, domains: usize) -> Mutex<&Plain> {
    Mutex { memory: words, rank, domain: rank % domains, domains }
}

#[test]
fn the_mutex_has_one_holder_whatever_a_dead_rank_has_left() {
    for domains in [1, 2] {
        let (words, is_held) = (&Plain::new(2 * domains), &AtomicBool::new(false));
        words.words[..2].iter().for_each(|word| word.store(id_of(8), SeqCst));
        words.lost.store(8, SeqCst);
        let work = move |rank| {
            for turn in 0..100 {
                mutex(words, rank, domains).acquire(turn % 2 == 0).unwrap();
                assert!(!is_held.swap(true, SeqCst));
                thread::yield_now();
                is_held.store(false, SeqCst);
                mutex(words, rank, domains).release().unwrap();
            }
        };
        // Two threads are one rank's.
        thread::scope(|scope| _ = [0, 1, 1, 2].map(|rank| scope.spawn(move || work(rank))));
        assert!(words.words.iter().all(|word| word.load(SeqCst) == 0));
    }
}

#[test]
fn the_holder_of_the_mutex_cannot_take_it_again_before_the_rank_that_reserved_it() {
    for domains in [1, 2] {
        let (words, has_had_it) = (&Plain::new(2 * domains), AtomicBool::new(false));
        let [holder, reserver] = [0, 1].map(|rank| mutex(words, rank, domains));
        holder.acquire(true).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                reserver.acquire(true).unwrap();
                has_had_it.store(true, SeqCst);
                reserver.release().unwrap();
            });
            wait_for(|| words.words[2 * reserver.domain + NEXT].load(SeqCst) != 0);
            holder.release().and_then(|()| holder.acquire(true)).unwrap();
            assert!(has_had_it.load(SeqCst));
        });
    }
}
