//! Joins two groups that do not know each other into an intercommunicator, through their leaders.

use std::sync::Arc;

use halyard_btl::{Card, ProcessName};
use zerocopy::{FromBytes, IntoBytes};

use super::{Comm, Lineage, Plane};
use crate::{Errhandler, Error, Group, PeerId, Rank, Result, ensure, error, lifecycle};

impl Comm {
    /// What the leader does in `MPI_Intercomm_create`: trades `bytes` with the other leader.
    pub fn trade(&self, other_leader: i32, tag: i32, bytes: &[u8]) -> Result<Vec<u8>> {
        ensure!(tag >= 0, Tag, "tag {tag} is negative");
        self.swap_bytes(Plane::Internal, self.check_rank(other_leader, "remote leader")?, tag, bytes)
    }

    /// `MPI_Intercomm_create_from_groups`. Only `leader` asks `other_leader` who leads the other group.
    pub fn between(
        tag: &str,
        group: &Group,
        leader: Rank,
        other_leader: impl Fn() -> Result<PeerId>,
        errhandler: Arc<Errhandler>,
    ) -> Result<Option<Arc<Self>>> {
        Self::without_parent(tag, group, errhandler.clone())?.bridge(leader, |bytes| {
            let mut leaders = [group.peer(leader), other_leader()?];
            ensure!(!group.contains(leaders[1]), Group, "the remote leader is in the local group");
            leaders.sort_by_key(|&peer| lifecycle::process().directory.name(peer));
            let pair = Self::without_parent(tag, &leaders.into_iter().collect(), errhandler.clone())?;
            pair.swap_bytes(Plane::Internal, Rank(1 - pair.rank.0), 0, bytes)
        })
    }

    /// The intercommunicator to another group. Only `leader` calls `trade`, which sends bytes to the other
    /// group's leader and returns those that it sent. If that fails, every member gets an error.
    pub fn bridge(
        &self,
        leader: Rank,
        trade: impl FnMut(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<Option<Arc<Self>>> {
        let ours = self.next_child();
        let outcome = if self.rank == leader { self.introduce(ours, trade) } else { Ok(Vec::new()) };
        let mut news = outcome.as_ref().cloned().unwrap_or_default();
        self.announce(leader, &mut news)?;
        outcome?;
        ensure!(
            !news.is_empty(),
            Other,
            "the local leader, rank {}, did not reach the other group",
            leader.0
        );

        let (theirs, names, mut cards) = read_introduction(&news)?;
        let directory = &lifecycle::process().directory;
        while let Ok((len, rest)) = u64::read_from_prefix(cards) {
            let (card, rest) = rest.split_at_checked(len as usize).ok_or_else(damaged)?;
            directory.learn(Card::decode(card)?);
            cards = rest;
        }
        let remote: Group = names.iter().map(|name| directory.peer(*name)).collect();
        Self::of_groups(
            Lineage::default().with_pair(ours, theirs),
            self.group.clone(),
            Some(remote),
            self.errhandler.get(),
        )
    }

    /// Trades lineages and names and then, if the processes are not all of one job, their cards.
    fn introduce(&self, ours: Lineage, mut trade: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let directory = &lifecycle::process().directory;
        let names: Vec<_> = self.group.peers().map(|peer| directory.name(peer)).collect();
        let mut news = trade(&[[ours.0, names.len() as u64].as_bytes(), names.as_bytes()].concat())?;
        if names.iter().chain(read_introduction(&news)?.1).any(|name| name.job != directory.me().job) {
            let mut cards = Vec::new();
            for peer in self.group.peers() {
                let card =
                    directory.card(peer)?.ok_or_else(|| error!(Intern, "a member has no address"))?.encode();
                cards.extend((card.len() as u64).as_bytes());
                cards.extend(card);
            }
            news.extend(trade(&cards)?);
        }
        Ok(news)
    }
}

fn read_introduction(bytes: &[u8]) -> Result<(Lineage, &[ProcessName], &[u8])> {
    let ([lineage, size], rest) = <[u64; 2]>::read_from_prefix(bytes).map_err(|_| damaged())?;
    let (names, cards) =
        <[ProcessName]>::ref_from_prefix_with_elems(rest, size as usize).map_err(|_| damaged())?;
    Ok((Lineage(lineage), names, cards))
}

fn damaged() -> Error {
    error!(Intern, "the other group's description of itself is damaged")
}
