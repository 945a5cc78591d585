//! Finding out which ranks share a host, and whether they can share memory there.
//!
//! Launchers can be wrong about the first and know nothing of the second. So each rank publishes what it finds
//! around itself, and rank 0 reads all of that and publishes the result. No other rank reads more than a few values.

use std::hash::{DefaultHasher, Hash, Hasher};

use halyard_btl::HostId;
use halyard_host::isolation::{self, Surroundings, Trial};
use halyard_host::shared_memory::SharedHandle;
use halyard_pmi::Client;
use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Result;

/// Stands in for the surroundings of a rank that joins alone, and for the findings of its job.
const ALONE: &[u8] = b"-";

/// Where the job's ranks are, as one of them knows it before it opens a module.
pub(super) struct Layout {
    /// This rank's host.
    pub host: HostId,
    /// For each rank the lowest rank of its host. Without these, each rank's card says where it is.
    pub leaders: Option<Vec<u32>>,
    /// How many ranks compete for this host's cores.
    pub neighbours: usize,
    /// If not, this rank counts as a host of its own.
    pub shares_memory: bool,
}

pub(super) struct Survey {
    pmi: &'static Client,
    here: Surroundings,
    joins_alone: bool,
}

/// What rank 0 publishes, ahead of the [`Run`]s.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Findings {
    /// Some rank has no `/proc`, so all name their hosts without it.
    lacks_proc: u8,
    /// Some ranks of one host may not look into each other.
    is_isolated: u8,
    /// Some rank is in a network namespace that leads nowhere.
    is_cut_off: u8,
}

/// Consecutive ranks whose leaders are equal, or rise by a step. The usual layouts take few of these.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Run {
    leader: u32,
    step: u32,
    ranks: u32,
}

impl Survey {
    /// Publishes this rank's surroundings. A rank that `joins_alone` waits for nobody, so its job has no survey.
    pub fn begin(pmi: &'static Client, joins_alone: bool) -> Result<Self> {
        let here = Surroundings::here(pmi.own_launcher_socket());
        if pmi.size() > 1 {
            pmi.put("place", if joins_alone { ALONE } else { here.as_bytes() })?;
        }
        Ok(Self { pmi, here, joins_alone })
    }

    /// Follows the agreement on the `job`'s id, which is a barrier where the launcher needs one.
    pub fn finish(self, job: u64) -> Result<Layout> {
        let (rank, size) = (self.pmi.rank(), self.pmi.size());
        if size == 1 {
            return Ok(Layout {
                host: self.here.host,
                leaders: Some(vec![0]),
                neighbours: 1,
                shares_memory: true,
            });
        }
        let findings = self.findings()?;
        if findings.as_ref().map_or(self.here.is_cut_off != 0, |(findings, _)| findings.is_cut_off != 0) {
            isolation::meet_in_file_system();
        }
        let layout = match findings {
            Some((findings, leaders)) => Layout {
                host: if findings.lacks_proc == 0 { self.here.host } else { self.here.host_without_proc },
                neighbours: neighbours(&leaders, rank),
                shares_memory: findings.is_isolated == 0 || self.try_sharing(&leaders)?,
                leaders: Some(leaders),
            },
            None => self.assume(),
        };
        if layout.shares_memory {
            return Ok(layout);
        }
        let mut hasher = DefaultHasher::new();
        (job, rank).hash(&mut hasher);
        Ok(Layout { host: HostId(hasher.finish()), leaders: None, ..layout })
    }

    /// `None` if a rank joins alone, or rank 0 has ended.
    fn findings(&self) -> Result<Option<(Findings, Vec<u32>)>> {
        if self.pmi.rank() == 0 {
            // A rank that has died counts as a neighbour of this one.
            let place = |bytes: Option<Vec<u8>>| {
                bytes.map_or(Some(self.here), |it| FromBytes::read_from_bytes(&it).ok())
            };
            let all: Option<Vec<_>> = self.gather("place").map(place).collect();
            self.pmi.put("layout", &all.map_or(ALONE.into(), |all| encode(&all)))?;
        }
        if self.joins_alone {
            return Ok(None);
        }
        self.publish()?;
        Ok(self.pmi.get_when_put(0, "layout").ok().and_then(|bytes| decode(&bytes, self.pmi.size())))
    }

    /// Whether every rank can map the memory of the next one on its host.
    fn try_sharing(&self, leaders: &[u32]) -> Result<bool> {
        let (pmi, trial, me) = (self.pmi, Trial::offer(), self.pmi.rank());
        pmi.put("trial", trial.as_ref().map(Trial::handle).unwrap_or_default().as_bytes())?;
        self.publish()?;
        let others = (me + 1..pmi.size()).chain(0..me);
        let mut others = others.filter(|&other| leaders[other as usize] == leaders[me as usize]);
        let next = others
            .find_map(|rank| SharedHandle::read_from_bytes(&pmi.get_when_put(rank, "trial").ok()?).ok());
        pmi.put("passes", &[next.is_none_or(|next| trial.is_some() && Trial::passes(&next)).into()])?;
        self.publish()?;
        if me == 0 {
            pmi.put("shares", &[self.gather("passes").flatten().all(|passes| passes == [1]).into()])?;
        }
        self.publish()?;
        Ok(pmi.get_when_put(0, "shares")? == [1])
    }

    /// The layout by the word of Halyard's own launcher, which starts each rank on the host that it names. A
    /// wrapper that isolates this rank from the launcher is taken to isolate all of them.
    fn assume(&self) -> Layout {
        let (pmi, Surroundings { host, view, is_cut_off, .. }) = (self.pmi, self.here);
        let leaders = pmi.hosts().map(leaders_of);
        let is_near = pmi.placement().is_some_and(|placement| isolation::is_near(placement.launcher_pid));
        Layout {
            host,
            neighbours: leaders.as_ref().map_or(1, |leaders| neighbours(leaders, pmi.rank())),
            leaders: leaders.filter(|_| {
                is_cut_off != 0 || pmi.own_launcher_socket().is_some_and(isolation::shares_network_with)
            }),
            shares_memory: (is_near && view != 0)
                || Trial::offer().is_some_and(|trial| is_near || trial.crosses_namespaces()),
        }
    }

    /// What each rank has put under `key`, unless it has ended.
    fn gather(&self, key: &'static str) -> impl Iterator<Item = Option<Vec<u8>>> {
        (0..self.pmi.size()).map(move |rank| self.pmi.get_when_put(rank, key).ok())
    }

    /// Lets the other ranks get what this one has put.
    fn publish(&self) -> Result {
        Ok(if self.pmi.lets_ranks_join_alone() { Ok(()) } else { self.pmi.barrier() }?)
    }
}

/// How many ranks are on the host of `rank`.
pub(super) fn neighbours(leaders: &[u32], rank: u32) -> usize {
    leaders.iter().filter(|&&leader| leader == leaders[rank as usize]).count()
}

fn leaders_of<T: Hash + Eq>(hosts: impl IntoIterator<Item = T>) -> Vec<u32> {
    let mut leaders = HashMap::new();
    hosts.into_iter().zip(0..).map(|(host, rank)| *leaders.entry(host).or_insert(rank)).collect()
}

/// The findings and the leaders of ranks with these surroundings.
fn encode(all: &[Surroundings]) -> Vec<u8> {
    let lacks_proc = all.iter().any(|place| place.host == place.host_without_proc);
    let leaders =
        leaders_of(all.iter().map(|place| if lacks_proc { place.host_without_proc } else { place.host }));
    let is_isolated = leaders.iter().enumerate().any(|(rank, &leader)| {
        rank != leader as usize && (all[rank].view == 0 || all[rank].view != all[leader as usize].view)
    });
    let is_cut_off = all.iter().any(|place| place.is_cut_off != 0).into();
    let findings = Findings { is_cut_off, lacks_proc: lacks_proc.into(), is_isolated: is_isolated.into() };
    [findings.as_bytes(), runs_of(&leaders).as_bytes()].concat()
}

fn runs_of(leaders: &[u32]) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for &leader in leaders {
        match runs.last_mut() {
            Some(run) if run.ranks == 1 => (run.step, run.ranks) = (leader.wrapping_sub(run.leader), 2),
            Some(run) if run.at(run.ranks) == leader => run.ranks += 1,
            _ => runs.push(Run { leader, step: 0, ranks: 1 }),
        }
    }
    runs
}

impl Run {
    fn at(self, index: u32) -> u32 {
        self.leader.wrapping_add(self.step.wrapping_mul(index))
    }
}

fn decode(bytes: &[u8], size: u32) -> Option<(Findings, Vec<u32>)> {
    let (findings, runs) = Findings::read_from_prefix(bytes).ok()?;
    let runs = <[Run]>::ref_from_bytes(runs).ok()?;
    let leaders = runs.iter().flat_map(|&run| (0..run.ranks).map(move |index| run.at(index)));
    let leaders: Vec<_> = leaders.take(size as usize + 1).collect();
    (leaders.len() == size as usize && leaders.iter().all(|&leader| leader < size))
        .then_some((findings, leaders))
}

/// Panics if `bytes` give a layout that a rank of a job of this `size` cannot use.
#[cfg(any(test, feature = "fuzzing"))]
pub fn fuzz_layout(bytes: &[u8], size: u16) {
    if let Some((_, leaders)) = decode(bytes, size.into()) {
        assert!(leaders.len() == size.into() && leaders.iter().all(|&leader| leader < size.into()));
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::quickcheck;

    use super::*;

    fn place(host: u64, view: u64) -> Surroundings {
        Surroundings { host: HostId(host), host_without_proc: HostId(!host), view, is_cut_off: 0 }
    }

    fn concluded(all: &[Surroundings]) -> (Findings, Vec<u32>) {
        decode(&encode(all), all.len() as u32).unwrap()
    }

    #[test]
    fn only_ranks_of_one_host_need_the_same_view() {
        let is_isolated = |all: &[_]| concluded(all).0.is_isolated != 0;
        assert!(!is_isolated(&[place(1, 5), place(2, 6), place(1, 5), place(3, 0)]));
        assert!(is_isolated(&[place(1, 5), place(1, 6)]) && is_isolated(&[place(1, 0), place(1, 0)]));
    }

    #[test]
    fn a_rank_with_no_proc_finds_its_host() {
        let blind = Surroundings { host: HostId(!2), ..place(2, 0) };
        assert_eq!(concluded(&[place(1, 5), place(2, 6), blind]).1, [0, 1, 1]);
    }

    #[test]
    fn blocks_and_cycles_take_a_run_each() {
        let count = |leader: fn(u32) -> u32| runs_of(&Vec::from_iter((0..4096).map(leader))).len();
        assert_eq!([count(|_| 0), count(|rank| rank / 64 * 64), count(|rank| rank % 64)], [1, 64, 64]);
    }

    quickcheck! {
        fn any_bytes_give_a_whole_layout_or_none(words: Vec<u32>, size: u8) -> () {
            let bytes = [&[0; size_of::<Findings>()], words.iter().map(|word| word % 9).collect::<Vec<_>>().as_bytes()].concat();
            fuzz_layout(&bytes, size.into())
        }

        fn any_layout_reads_back(hosts: Vec<u8>) -> bool {
            let all: Vec<_> = hosts.iter().chain(&[0]).map(|&host| place(u64::from(host % 5), 1)).collect();
            concluded(&all).1 == leaders_of(all.iter().map(|place| place.host))
        }
    }
}
