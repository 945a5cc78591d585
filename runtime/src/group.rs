//! Ordered sets of processes.

use std::sync::{Arc, OnceLock};

use hashbrown::{HashMap, HashSet};

use crate::session::SessionId;
use crate::{PeerId, Rank, Result, ensure};

/// An ordered set of processes, cheap to clone. Evenly spaced members take no memory.
#[derive(Clone, Debug)]
pub struct Group {
    size: u32,
    first: u32,
    stride: i32,
    /// The members, if `first` and `stride` cannot describe them.
    list: Option<Arc<List>>,
    session: Option<SessionId>,
}

#[derive(Debug)]
struct List {
    peers: Box<[PeerId]>,
    ranks: OnceLock<HashMap<PeerId, Rank>>,
}

/// How alike two groups or communicators are, the most alike first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Similarity {
    /// The same.
    Identical,
    /// Communicators that differ in context alone.
    Congruent,
    /// The same members in another order.
    Similar,
    /// Other members.
    Unequal,
}

impl Group {
    /// The group with no member.
    pub const EMPTY: Self = Self::range(PeerId(0), 0);

    /// `size` consecutive peers.
    pub const fn range(first: PeerId, size: u32) -> Self {
        Self { size, first: first.0, stride: 1, list: None, session: None }
    }

    /// The same members, for use in `session`.
    pub(crate) fn in_session(self, session: SessionId) -> Self {
        Self { session: Some(session), ..self }
    }

    /// The session that it descends from, if not from the world.
    pub(crate) fn session(&self) -> Option<SessionId> {
        self.session
    }

    /// A group of distinct `peers` that descends from this one.
    pub(crate) fn derive(&self, peers: impl IntoIterator<Item = PeerId>) -> Self {
        Self { session: self.session, ..peers.into_iter().collect() }
    }

    /// The number of members.
    #[inline]
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The member at `rank`, which must be below the size.
    #[inline]
    pub fn peer(&self, rank: Rank) -> PeerId {
        debug_assert!(rank.0 < self.size);
        match &self.list {
            None => PeerId(self.first.wrapping_add(rank.0.wrapping_mul(self.stride as u32))),
            Some(list) => list.peers[rank.0 as usize],
        }
    }

    /// The members in order.
    pub fn peers(&self) -> impl ExactSizeIterator<Item = PeerId> + Clone + '_ {
        (0..self.size).map(|rank| self.peer(Rank(rank)))
    }

    /// The position of `peer`, if it is a member.
    pub fn rank_of(&self, peer: PeerId) -> Option<Rank> {
        if let Some(list) = &self.list {
            return list
                .ranks
                .get_or_init(|| self.peers().zip((0..).map(Rank)).collect())
                .get(&peer)
                .copied();
        }
        let (distance, stride) = (i64::from(peer.0) - i64::from(self.first), i64::from(self.stride));
        let rank = u32::try_from(distance / stride).ok()?;
        (distance % stride == 0 && rank < self.size).then_some(Rank(rank))
    }

    /// Whether `peer` is a member.
    pub fn contains(&self, peer: PeerId) -> bool {
        self.rank_of(peer).is_some()
    }

    /// `rank`, if the group has it.
    pub fn check_rank(&self, rank: i32) -> Result<Rank> {
        ensure!((rank as u32) < self.size, Rank, "rank {rank} is outside the group (size {})", self.size);
        Ok(Rank(rank as u32))
    }

    /// The members at `ranks`, in that order.
    pub fn include(&self, ranks: &[i32]) -> Result<Self> {
        self.distinct(ranks)?;
        Ok(self.derive(ranks.iter().map(|&rank| self.peer(Rank(rank as u32)))))
    }

    /// The members that are not at `ranks`.
    pub fn exclude(&self, ranks: &[i32]) -> Result<Self> {
        let excluded = self.distinct(ranks)?;
        let kept = (0..self.size).map(Rank).filter(|rank| !excluded.contains(rank));
        Ok(self.derive(kept.map(|rank| self.peer(rank))))
    }

    /// The ranks that triplets of first, last and stride stand for.
    pub fn expand(&self, ranges: &[[i32; 3]]) -> Result<Vec<i32>> {
        let mut ranks = Vec::new();
        for range in ranges {
            let [first, last, stride] = range.map(i64::from);
            ensure!(stride != 0, Arg, "the range {range:?} has stride 0");
            ensure!(
                (last - first) * stride.signum() >= 0,
                Arg,
                "the range {range:?} leads away from its end"
            );
            for step in 0..=(last - first) / stride {
                ranks.push(self.check_rank((first + step * stride) as i32)?.0 as i32);
            }
            ensure!(ranks.len() <= self.size as usize, Rank, "the range {range:?} repeats a rank");
        }
        Ok(ranks)
    }

    fn distinct(&self, ranks: &[i32]) -> Result<HashSet<Rank>> {
        let mut seen = HashSet::new();
        for &rank in ranks {
            ensure!(seen.insert(self.check_rank(rank)?), Rank, "rank {rank} is listed twice");
        }
        Ok(seen)
    }

    /// These members, then those that only `other` has.
    pub fn union(&self, other: &Self) -> Self {
        let peers = self.peers().chain(other.peers().filter(|&peer| !self.contains(peer)));
        Self { session: self.session.or(other.session), ..peers.collect() }
    }

    /// The members that `other` has too.
    pub fn intersection(&self, other: &Self) -> Self {
        self.derive(self.peers().filter(|&peer| other.contains(peer)))
    }

    /// The members that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        self.derive(self.peers().filter(|&peer| !other.contains(peer)))
    }

    /// Whether `other` has every member.
    pub fn is_subset_of(&self, other: &Self) -> bool {
        self.peers().all(|peer| other.contains(peer))
    }

    /// How alike the groups are.
    pub fn compare(&self, other: &Self) -> Similarity {
        if self.peers().eq(other.peers()) {
            Similarity::Identical
        } else if self.size == other.size && self.is_subset_of(other) {
            Similarity::Similar
        } else {
            Similarity::Unequal
        }
    }
}

/// The peers must be distinct.
impl FromIterator<PeerId> for Group {
    fn from_iter<I: IntoIterator<Item = PeerId>>(peers: I) -> Self {
        let peers: Box<[PeerId]> = peers.into_iter().collect();
        let mut group = Self::range(peers.first().copied().unwrap_or(PeerId(0)), peers.len() as u32);
        if let [first, second, ..] = *peers {
            group.stride = second.0.wrapping_sub(first.0) as i32;
        }
        if !group.peers().eq(peers.iter().copied()) {
            group.list = Some(Arc::new(List { peers, ranks: OnceLock::new() }));
        }
        group
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_agrees_with_the_list_it_was_made_from() {
        fn agrees(mut list: Vec<u8>) -> bool {
            let mut seen = HashSet::new();
            list.retain(|peer| seen.insert(*peer));
            (0..=list.len().min(4)).chain([list.len()]).all(|len| {
                let peers: Vec<_> = list[..len].iter().map(|&peer| PeerId(peer.into())).collect();
                let group: Group = peers.iter().copied().collect();
                let position = |peer| peers.iter().position(|&it| it == peer).map(|rank| Rank(rank as u32));
                group.peers().eq(peers.iter().copied())
                    && (0..300).map(PeerId).all(|peer| group.rank_of(peer) == position(peer))
            })
        }
        quickcheck::quickcheck(agrees as fn(Vec<u8>) -> bool);
    }

    #[test]
    fn evenly_spaced_members_need_no_list() {
        let world = Group::range(PeerId(0), 1000);
        let backwards = world.include(&world.expand(&[[999, 0, -3]]).unwrap()).unwrap();
        assert!(backwards.list.is_none());
        assert_eq!((backwards.size(), backwards.rank_of(PeerId(993))), (334, Some(Rank(2))));
    }

    #[test]
    fn a_huge_range_is_refused_at_the_first_rank_outside() {
        let error = Group::range(PeerId(0), 4).expand(&[[0, i32::MAX, 1]]).unwrap_err();
        assert_eq!(error.to_string(), "rank 4 is outside the group (size 4)");
    }
}
