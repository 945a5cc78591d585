//! Joins two groups that do not know each other into an intercommunicator, through their leaders.

use std::sync::Arc;

use halyard_btl::{Card, ProcessName};
use zerocopy::{FromBytes, IntoBytes};

use super::{Comm, Lineage, Plane};
use crate::{
    Errhandler, Error, ErrorClass, Group, PeerId, Rank, Result, bootstrap, engine, ensure, error, lifecycle,
};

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
    /// group's leader and returns those that it sent. If that fails, every member gets the error.
    pub fn bridge(
        &self,
        leader: Rank,
        mut trade: impl FnMut(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<Option<Arc<Self>>> {
        let (directory, ours) = (&lifecycle::process().directory, self.next_child());
        let names: Vec<_> = self.group.peers().map(|peer| directory.name(peer)).collect();
        let introduction = || trade(&[ours.0.as_bytes(), names.as_bytes()].concat());
        let introduction = self.told_by_leader(leader, introduction)?;
        let (theirs, strangers) = u64::read_from_prefix(&introduction).map_err(|_| damaged())?;
        let strangers = <[ProcessName]>::ref_from_bytes(strangers).map_err(|_| damaged())?;
        ensure!(!strangers.is_empty(), Intern, "the other group has no member");
        if names.iter().chain(strangers).any(|name| name.job != directory.me().job) {
            self.learn_cards(leader, trade)?;
        }
        let remote: Group = strangers.iter().map(|name| directory.peer(*name)).collect();
        let lineage = Lineage::default().with_pair(ours, Lineage(theirs));
        Self::of_groups(lineage, self.group.clone(), Some(remote), self.errhandler.get())
    }

    /// Tells everyone in both groups how to reach everyone else. A job on one host has kept off the network,
    /// so unless shared memory joins them all, they open it and trade cards again.
    fn learn_cards(&self, leader: Rank, mut trade: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result {
        let directory = &lifecycle::process().directory;
        let (mut cards, mut opened) = (self.trade_cards(leader, &mut trade)?, Ok(()));
        if !cards.iter().all(|card| card.host == directory.host() && card.shares_memory()) {
            opened = bootstrap::open_network();
            cards = self.trade_cards(leader, &mut trade)?;
        }
        bootstrap::make_room_for(&cards);
        cards.into_iter().for_each(|card| _ = directory.learn(card));
        opened
    }

    /// The present cards of the members of both groups.
    fn trade_cards(
        &self,
        leader: Rank,
        mut trade: impl FnMut(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<Vec<Card>> {
        let card = engine::lock().pml.card().encode();
        let mut lists = vec![Vec::new(); self.size() as usize];
        lists[leader.0 as usize] = [(card.len() as u64).as_bytes(), &card].concat();
        let ours = self.deal(&lists)?;
        let all = self.told_by_leader(leader, || Ok([trade(&ours)?, ours].concat()))?;
        let (mut cards, mut bytes) = (Vec::new(), all.as_slice());
        while let Ok((len, rest)) = u64::read_from_prefix(bytes) {
            let (card, rest) = rest.split_at_checked(len as usize).ok_or_else(damaged)?;
            cards.push(Card::decode(card)?);
            bytes = rest;
        }
        Ok(cards)
    }

    /// The bytes that `leader` gets from `action`, or its error, at every member.
    pub(crate) fn told_by_leader(
        &self,
        leader: Rank,
        action: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let outcome = (self.rank == leader).then(action);
        // The last byte says whether the others are an error's class and message.
        let mut news = match &outcome {
            None => Vec::new(),
            Some(Ok(bytes)) => [bytes, &[0][..]].concat(),
            Some(Err(error)) => format!("{} {error}\x01", error.class().name()).into(),
        };
        self.announce(leader, &mut news)?;
        outcome.unwrap_or_else(|| {
            if news.pop() == Some(0) {
                return Ok(news);
            }
            let text = String::from_utf8_lossy(&news);
            let (class, message) = text.split_once(' ').ok_or_else(damaged)?;
            let class = ErrorClass::named(class).ok_or_else(damaged)?;
            Err(Error::new(class, format_args!("at rank {} of {self}: {message}", leader.0)))
        })
    }

    /// What `action` gives at `leader`, and `None` elsewhere. Its error reaches every member.
    pub(crate) fn at_leader<T>(&self, leader: Rank, action: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        let mut value = None;
        self.told_by_leader(leader, || action().map(|it| value = Some(it)).map(|()| Vec::new()))?;
        Ok(value)
    }
}

fn damaged() -> Error {
    error!(Intern, "the other group's description of itself is damaged")
}
