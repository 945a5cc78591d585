//! Blocking collectives through real shared memory, with a thread for each rank.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{scope, yield_now};
use std::time::{Duration, Instant};

use halyard_btl::sim::{Network, Random, SimConfig};
use halyard_coll::{Collectives, Config, Driver, Error, Form, Kind, Schedule, Status};
use halyard_host::tuning::Tuning;
use halyard_pml::{PeerId, Pml};

use crate::job::{Hosts, Job, Shape, View, budget};
use crate::model::{Case, Combine, Part};
use crate::results::draw_case;

/// The blocking call at which a communicator gets its shared memory.
const BUSY_AFTER: usize = 16;

struct Rank<'a> {
    view: View,
    pml: RefCell<Pml>,
    config: Cell<Config>,
    network: &'a Network,
    is_revoked: Cell<bool>,
}

impl Driver for Rank<'_> {
    fn config(&self) -> Config {
        self.config.get()
    }

    fn spin_until(&self, mut is_ready: impl FnMut() -> bool) -> bool {
        (0..200).any(|_| is_ready())
    }

    fn with_pml<T>(&self, work: impl FnOnce(&mut Pml) -> T) -> T {
        work(&mut self.pml.borrow_mut())
    }

    fn progress(&self) {
        self.with_pml(Pml::progress);
    }

    fn wait_for<T>(
        &self,
        _: PeerId,
        mut poll: impl FnMut(&mut Pml) -> Option<Result<T, Error>>,
    ) -> Result<T, Error> {
        let start = Instant::now();
        loop {
            if let Some(result) = self.with_pml(&mut poll) {
                return result;
            }
            if self.is_revoked.get() {
                return Err(Error::Revoked);
            }
            assert!(start.elapsed() < Duration::from_secs(60), "process {} hangs", self.view.1);
            self.progress();
            yield_now();
        }
    }

    fn execute(&self, plan: impl FnOnce(&mut Schedule)) -> Result<(), Error> {
        let mut schedule = Schedule::default();
        plan(&mut schedule);
        self.wait_for(PeerId(0), |pml| match schedule.advance(pml, &self.view) {
            Status::Waiting => None,
            Status::Call(_) => unreachable!("no case here has a user's operation"),
            Status::Done(outcome) => Some(outcome),
        })
    }
}

impl Rank<'_> {
    /// Runs `case`, and checks the result if it succeeds.
    fn run(&self, collectives: &mut Collectives, case: Case) -> Result<Option<u64>, Error> {
        let (mut part, mut outcome) = (Part::new(case, self.view.0, self.view.1), Ok(()));
        // SAFETY: the part's buffers outlive the call.
        part.with_call(Form::Blocking, |call| outcome = unsafe { collectives.run(&self.view, self, call) });
        part.retire(outcome.is_ok());
        outcome.map(|()| part.first_result)
    }

    fn sends(&self) -> u64 {
        self.network.counters(self.view.1 as u32).sends
    }
}

/// Runs `work` on every rank once the communicator is busy. Ranks for which `refuses` holds may map nothing.
fn on_every_rank<T: Send>(
    shape: Shape,
    oversubscribed: bool,
    refuses: fn(usize) -> bool,
    work: impl Fn(&Rank<'_>, &mut Collectives) -> T + Sync,
) -> Vec<T> {
    after_barriers(BUSY_AFTER + 4, shape, oversubscribed, refuses, work)
}

fn after_barriers<T: Send>(
    barriers: usize,
    shape: Shape,
    oversubscribed: bool,
    refuses: fn(usize) -> bool,
    work: impl Fn(&Rank<'_>, &mut Collectives) -> T + Sync,
) -> Vec<T> {
    let Job { network, pmls, .. } = Job::new(shape, SimConfig::calm());
    let running = AtomicUsize::new(shape.size);
    let rank = |process, pml| {
        let config = Config {
            is_oversubscribed: oversubscribed,
            segments: budget(usize::from(!refuses(process))),
            ..Config::default()
        };
        let rank = Rank {
            view: View(shape, process),
            pml: RefCell::new(pml),
            config: Cell::new(config),
            network: &network,
            is_revoked: Cell::new(false),
        };
        let mut collectives = Collectives::default();
        for _ in 0..barriers {
            // A rank may see a death that `work` stages while it is still here.
            let _ = rank.run(&mut collectives, Case::new(Kind::Barrier, 0));
        }
        let result = work(&rank, &mut collectives);
        // As in `MPI_Finalize`, a rank goes on answering until all are done.
        running.fetch_sub(1, Relaxed);
        rank.wait_for(PeerId(0), |_| (running.load(Relaxed) == 0).then_some(Ok(()))).unwrap();
        result
    };
    scope(|scope| {
        let threads: Vec<_> =
            (0..).zip(pmls).map(|(process, pml)| scope.spawn(move || rank(process, pml))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn check_every_kind(rank: &Rank<'_>, collectives: &mut Collectives) {
    let mut random = Random::new(rank.view.0.size as u64);
    for &kind in Kind::ALL {
        let is_long = matches!(
            kind,
            Kind::Bcast
                | Kind::Reduce
                | Kind::Allreduce
                | Kind::Allgather
                | Kind::Alltoall
                | Kind::ReduceScatterBlock
        );
        let counts: &[usize] = if is_long { &[0, 1, 12, 13, 600, 4100, 36_000] } else { &[0, 3, 600, 4100] };
        for &count in counts {
            let case = Case { combine: Combine::Sum, ..draw_case(&mut random, rank.view.0, kind, count) };
            rank.run(collectives, case).unwrap();
        }
    }
}

#[test]
fn every_collective_is_right_within_a_host_and_across_several() {
    for (size, hosts, oversubscribed) in [
        (2, Hosts::One, false),
        (2, Hosts::One, true),
        (3, Hosts::One, false),
        (3, Hosts::One, true),
        (5, Hosts::One, false),
        (5, Hosts::One, true),
        (5, Hosts::Blocks(2), false),
        (7, Hosts::Cyclic(2), true),
    ] {
        on_every_rank(Shape::intra(size, hosts), oversubscribed, |_| false, check_every_kind);
    }
}

/// Around the ends of two and three small pieces, and in large ones.
const EXCHANGED: [usize; 8] = [13, 4096, 4097, 6144, 8200, 32_769, 40_960, 140_001];

#[test]
fn two_ranks_exchange_pieces_back_to_back_whichever_has_gaps() {
    on_every_rank(
        Shape::intra(2, Hosts::One),
        false,
        |_| false,
        |rank, collectives| {
            for (count, gaps) in EXCHANGED.into_iter().flat_map(|count| (0..4).map(move |gaps| (count, gaps)))
            {
                let (has_gaps, in_place) = (gaps >> rank.view.1 & 1 == 1, count == 8200);
                for kind in [Kind::Alltoall, Kind::Allgather, Kind::Bcast, Kind::Allreduce] {
                    rank.run(collectives, Case { has_gaps, in_place, ..Case::new(kind, count) }).unwrap();
                }
            }
        },
    );
}

#[test]
fn two_ranks_go_on_after_errors_have_stranded_their_bounce_buffers() {
    on_every_rank(
        Shape::intra(2, Hosts::One),
        false,
        |_| false,
        |rank, collectives| {
            for (kind, count) in [Kind::Alltoall, Kind::Allreduce].into_iter().cycle().zip(EXCHANGED) {
                let odd = Case::new(kind, count + 700 * rank.view.1);
                assert!(rank.run(collectives, Case { is_erroneous: true, ..odd }).is_err());
                for kind in [Kind::Alltoall, Kind::Allgather, Kind::Allreduce] {
                    rank.run(collectives, Case::new(kind, 20_000)).unwrap();
                }
            }
        },
    );
}

#[test]
fn an_all_to_all_of_two_ranks_that_outgrows_the_caches_is_right() {
    let work = |rank: &Rank<'_>, collectives: &mut Collectives| {
        let case = Case { has_gaps: rank.view.1 == 1, ..Case::new(Kind::Alltoall, 530_001) };
        rank.run(collectives, case).unwrap();
    };
    on_every_rank(Shape::intra(2, Hosts::One), false, |_| false, work);
}

#[test]
fn two_ranks_with_different_tunings_follow_the_first() {
    let choices = [(Tuning::ZEN_5, [false; 3]), (Tuning::INTEL, [false, false, true])];
    for (index, (first, by_messages)) in choices.into_iter().enumerate() {
        let work = |rank: &Rank<'_>, collectives: &mut Collectives| {
            let tuning = [first, choices[1 - index].0][rank.view.1];
            rank.config.set(Config { tuning, ..rank.config.get() });
            for _ in 0..BUSY_AFTER + 4 {
                rank.run(collectives, Case::new(Kind::Barrier, 0)).unwrap();
            }
            [Kind::Alltoall, Kind::Allgather, Kind::Bcast].map(|kind| {
                let before = rank.sends();
                rank.run(collectives, Case::new(kind, 10_240)).unwrap();
                rank.sends() > before
            })
        };
        let sent = after_barriers(0, Shape::intra(2, Hosts::One), false, |_| false, work);
        assert_eq!(sent, [by_messages; 2]);
    }
}

/// Counts that take more than one pass through a ring or the scratch area, on an oversubscribed host with 5 ranks or more.
const LARGE: [(Kind, usize); 4] =
    [(Kind::Bcast, 140_001), (Kind::Reduce, 140_001), (Kind::Allreduce, 140_001), (Kind::Alltoall, 84_001)];
/// Its ranks only meet in the segment, and then send messages.
const BY_MESSAGES: (Kind, usize) = (Kind::Alltoall, 40_001);

#[test]
fn an_oversubscribed_all_to_all_is_right_and_takes_the_way_of_its_tuning() {
    let ways = [
        (Tuning::ZEN_5, 3, 40_001, false),
        (Tuning::ZEN_5, 4, 30_001, false),
        (Tuning::ZEN_5, 11, 9_001, false),
        (Tuning::ZEN, 3, 40_001, true),
        (Tuning::ZEN, 9, 40_001, false),
        (Tuning::INTEL, 9, 40_001, true),
    ];
    for (tuning, size, count, by_messages) in ways {
        let work = |rank: &Rank<'_>, collectives: &mut Collectives| {
            rank.config.set(Config { tuning, ..rank.config.get() });
            (0..BUSY_AFTER + 4).for_each(|_| _ = rank.run(collectives, Case::new(Kind::Barrier, 0)).unwrap());
            let before = rank.sends();
            for (in_place, has_gaps) in [(false, false), (true, false), (false, rank.view.1 == 1)] {
                let case = Case { in_place, has_gaps, ..Case::new(Kind::Alltoall, count) };
                rank.run(collectives, case).unwrap();
            }
            rank.sends() > before
        };
        let sent = after_barriers(0, Shape::intra(size, Hosts::One), true, |_| false, work);
        assert_eq!(sent, vec![by_messages; size], "{} on {size} ranks", tuning.name);
    }
}

#[test]
fn large_collectives_on_an_oversubscribed_host_are_right_back_to_back_and_send_nothing() {
    for size in [5, 6, 7] {
        on_every_rank(
            Shape::intra(size, Hosts::One),
            true,
            |_| false,
            |rank, collectives| {
                let before = rank.sends();
                for (root, in_place, has_gaps) in
                    [(0, false, false), (1, true, true), (2, false, true), (4, true, false)]
                {
                    for (kind, count) in LARGE {
                        rank.run(collectives, Case { root, in_place, has_gaps, ..Case::new(kind, count) })
                            .unwrap();
                    }
                }
                assert_eq!(rank.sends(), before);
            },
        );
    }
}

#[test]
fn the_first_call_through_shared_memory_may_be_a_large_one() {
    for (kind, count) in LARGE.into_iter().chain([BY_MESSAGES]) {
        let work =
            |rank: &Rank<'_>, collectives: &mut Collectives| rank.run(collectives, Case::new(kind, count));
        let outcomes = after_barriers(BUSY_AFTER - 1, Shape::intra(5, Hosts::One), true, |_| false, work);
        assert!(outcomes.iter().all(Result::is_ok), "{kind:?}: {outcomes:?}");
    }
}

#[test]
fn ranks_that_disagree_on_a_large_count_find_out_and_go_on() {
    for (kind, count) in LARGE.into_iter().chain([BY_MESSAGES]) {
        for odd_count in [1, count - 1, count + 200_000] {
            let outcomes = on_every_rank(
                Shape::intra(5, Hosts::One),
                true,
                |_| false,
                |rank, collectives| {
                    let count = if rank.view.1 == 3 { odd_count } else { count };
                    let outcome =
                        rank.run(collectives, Case { is_erroneous: true, ..Case::new(kind, count) });
                    rank.run(collectives, Case::new(Kind::Allreduce, 36_000)).unwrap();
                    outcome
                },
            );
            let must_fail = match kind {
                Kind::Bcast => 3..4,
                Kind::Reduce => 0..1,
                _ => 0..5,
            };
            assert!(outcomes[must_fail].iter().all(Result::is_err), "{kind:?} of {odd_count}: {outcomes:?}");
        }
    }
}

#[test]
fn two_roots_of_a_large_broadcast_each_reach_those_who_name_them() {
    let next = AtomicUsize::new(0);
    on_every_rank(
        Shape::intra(4, Hosts::One),
        true,
        |_| false,
        |rank, collectives| {
            // Both roots have written before either is read.
            rank.wait_for(PeerId(0), |_| (next.load(Relaxed) == rank.view.1).then_some(Ok(()))).unwrap();
            rank.run(collectives, Case { root: rank.view.1 % 2, ..Case::new(Kind::Bcast, 100_000) }).unwrap();
            next.fetch_add(1, Relaxed);
        },
    );
}

#[test]
fn a_rank_whose_wait_is_revoked_passes_that_on() {
    let root_has_left = AtomicBool::new(false);
    let outcomes = on_every_rank(
        Shape::intra(3, Hosts::One),
        true,
        |_| false,
        |rank, collectives| {
            let is_root = rank.view.1 == 0;
            rank.wait_for(PeerId(0), |_| (is_root || root_has_left.load(Relaxed)).then_some(Ok(()))).unwrap();
            rank.is_revoked.set(is_root);
            let outcome = rank.run(collectives, Case::new(Kind::Bcast, 140_001));
            rank.is_revoked.set(false);
            root_has_left.store(true, Relaxed);
            outcome
        },
    );
    assert_eq!(outcomes, vec![Err(Error::Revoked); 3]);
}

fn sends_of_an_allreduce(hosts: Hosts, refuses: fn(usize) -> bool) -> Vec<u64> {
    on_every_rank(Shape::intra(6, hosts), true, refuses, |rank, collectives| {
        let before = rank.sends();
        rank.run(collectives, Case::new(Kind::Allreduce, 1)).unwrap();
        rank.sends() - before
    })
}

#[test]
fn a_busy_communicator_sends_messages_only_between_hosts() {
    assert_eq!(sends_of_an_allreduce(Hosts::One, |_| false), [0; 6]);
    assert_eq!(sends_of_an_allreduce(Hosts::Blocks(3), |_| false), [1, 0, 0, 1, 0, 0]);
}

#[test]
fn a_host_where_one_rank_cannot_share_memory_uses_messages_and_the_others_need_not() {
    assert_eq!(sends_of_an_allreduce(Hosts::Blocks(3), |process| process == 4)[..3], [1, 0, 0]);
    assert!(sends_of_an_allreduce(Hosts::One, |process| process == 4).iter().all(|&sends| sends > 0));
}

#[test]
fn a_sum_has_the_same_bits_through_shared_memory_as_by_messages() {
    for hosts in [Hosts::One, Hosts::Cyclic(2)] {
        let sums = |oversubscribed, refuses| {
            on_every_rank(Shape::intra(7, hosts), oversubscribed, refuses, |rank, collectives| {
                let case = |count| Case { combine: Combine::Rounding, ..Case::new(Kind::Allreduce, count) };
                [1, 5000].map(|count| rank.run(collectives, case(count)).unwrap().unwrap())
            })
        };
        let sums = [sums(true, |_| false), sums(false, |_| false), sums(true, |_| true)].concat().concat();
        assert_eq!(sums, vec![sums[0]; 42]);
    }
}

#[test]
fn every_survivor_names_a_rank_that_died_instead_of_coming() {
    const VICTIM: usize = 4;
    for hosts in [Hosts::One, Hosts::Blocks(3)] {
        let small = [(Kind::Barrier, 0), (Kind::Allreduce, 1), (Kind::Allreduce, 36_000), (Kind::Bcast, 9)];
        for (kind, count) in small.into_iter().chain(LARGE).filter(|&(kind, _)| kind != Kind::Reduce) {
            let outcomes = on_every_rank(
                Shape::intra(6, hosts),
                true,
                |_| false,
                |rank, collectives| {
                    if rank.view.1 == VICTIM {
                        rank.network.kill(VICTIM as u32);
                        return Err(Error::Lost(VICTIM));
                    }
                    rank.run(collectives, Case { root: VICTIM, ..Case::new(kind, count) })
                },
            );
            assert_eq!(outcomes, vec![Err(Error::Lost(VICTIM)); 6], "{kind:?} on {hosts:?}");
        }
    }
}
