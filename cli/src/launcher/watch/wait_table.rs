//! The wait table: what every rank is doing at one moment, and how that is printed.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use halyard_pmi::watch::{Name, Role, Snapshot, Transfer, Wait};

/// The most lines in the table.
const MAX_ROWS: usize = 40;
/// The most transfers on one line.
const MAX_TRANSFERS: usize = 4;
/// The most runs of ranks in one list.
const MAX_RUNS: usize = 6;
/// The fewest ranks that share a line with a relative peer, such as "own rank+1".
const MIN_RELATIVE: usize = 5;

/// A process, by its world (0, or the number of its spawn) and its rank in that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RankId {
    pub world: usize,
    pub rank: u32,
}

impl fmt::Display for RankId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&list(&[*self]))
    }
}

/// "rank 3", "ranks 0-2,5" or "ranks 0,2,...,62", from ranks in order.
pub fn list(ranks: &[RankId]) -> String {
    let of_one_world = |ranks: &[RankId]| {
        let runs = ranks.chunk_by(|a, b| a.rank + 1 == b.rank).map(|run| match run {
            [first, .., last] => format!("{}-{}", first.rank, last.rank),
            _ => run[0].rank.to_string(),
        });
        let mut runs: Vec<_> = runs.collect();
        let mut count = String::new();
        if runs.len() > MAX_RUNS {
            runs.splice(3..runs.len() - 1, ["...".to_owned()]);
            count = format!(" ({} ranks)", ranks.len());
        }
        let spawn = if ranks[0].world == 0 { String::new() } else { format!(" of spawn {}", ranks[0].world) };
        format!("rank{} {}{spawn}{count}", if ranks.len() > 1 { "s" } else { "" }, runs.join(","))
    };
    ranks.chunk_by(|a, b| a.world == b.world).map(of_one_world).collect::<Vec<_>>().join(" and ")
}

/// What a rank is doing.
pub enum State {
    Uninitialized,
    Initializing,
    Mpi(Snapshot),
    /// It has not answered the survey.
    Silent,
    Stopped,
    Finalized,
    Ended,
    Lost,
}

/// Why a job whose ranks all wait might still go on.
#[derive(Debug, PartialEq)]
pub enum Doubt {
    /// A frame is in flight, or a transfer under way.
    Traffic,
    /// A cause that a survey cannot see, such as another thread or another job.
    Outside(String),
}

#[derive(Default)]
pub struct WaitTable {
    /// Each world's job id, once known, and its size.
    worlds: Vec<(Option<u64>, u32)>,
    pub ranks: BTreeMap<RankId, State>,
}

impl WaitTable {
    pub fn add_world(&mut self, job: Option<u64>, size: u32) {
        self.worlds.push((job, size));
    }

    fn world_of(&self, job: u64) -> Option<usize> {
        self.worlds.iter().position(|&(known, _)| known == Some(job))
    }

    /// The rank that `name` stands for, if this launcher started it.
    pub fn who(&self, name: Name) -> Option<RankId> {
        self.world_of(name.job).map(|world| RankId { world, rank: name.rank })
    }

    /// "rank 3", or "any rank" for `None`.
    pub fn peer(&self, name: Option<Name>) -> String {
        match name.map(|name| (self.who(name), name.rank)) {
            Some((Some(who), _)) => who.to_string(),
            Some((None, rank)) => format!("rank {rank} of another job"),
            None => "any rank".into(),
        }
    }

    pub fn snapshots(&self) -> impl Iterator<Item = (RankId, &Snapshot)> {
        self.ranks.iter().filter_map(|(&who, state)| match state {
            State::Mpi(snapshot) => Some((who, snapshot)),
            _ => None,
        })
    }

    /// `None` if the job is certainly deadlocked.
    pub fn doubt(&self) -> Option<Doubt> {
        let mut surveyed: Vec<_> = self.snapshots().map(|(who, _)| who.world).collect();
        surveyed.dedup();
        let is_surveyed = |&job: &u64| self.world_of(job).is_some_and(|world| surveyed.contains(&world));
        let outside = self.snapshots().find_map(|(who, snapshot)| match &snapshot.doubt {
            Some(doubt) => Some(format!("{who} {doubt}")),
            None if snapshot.other_jobs.iter().all(is_surveyed) => None,
            None => Some(format!("{who} is connected to processes that cannot be asked")),
        });
        let balance = self.snapshots().fold(0u64, |sum, (_, snapshot)| sum.wrapping_add(snapshot.balance));
        let is_moving = balance != 0 || self.snapshots().any(|(_, snapshot)| !snapshot.is_stuck);
        outside.map(Doubt::Outside).or(is_moving.then_some(Doubt::Traffic))
    }

    /// The first rank that waits for a file system.
    pub fn at_disk(&self) -> Option<RankId> {
        let is_at_disk = |wait: &Wait| wait.transfers.iter().any(|it| matches!(it.role, Role::Disk { .. }));
        self.snapshots().find(|(_, snapshot)| snapshot.waits.iter().any(is_at_disk)).map(|(who, _)| who)
    }

    /// One indented line for each group of ranks that do the same.
    pub fn render(&self) -> String {
        let mut rows: Vec<_> = self.fold().into_iter().map(|(ranks, text)| (list(&ranks), text)).collect();
        if rows.len() > MAX_ROWS {
            let more = rows.split_off(MAX_ROWS - 1).len();
            rows.push(("...".into(), format!("{more} more lines")));
        }
        let width = rows.iter().map(|(ranks, _)| ranks.len()).max().unwrap_or(0);
        let mut text = String::new();
        for (ranks, row) in rows {
            let _ = writeln!(text, "  {ranks:width$}  {row}");
        }
        text
    }

    /// Groups the ranks into lines: first those with equal rows, then those whose rows are equal with relative peers.
    fn fold(&self) -> Vec<(Vec<RankId>, String)> {
        let group = |ranks: &mut dyn Iterator<Item = RankId>, is_relative: bool| {
            let mut groups = BTreeMap::<String, Vec<RankId>>::new();
            ranks.for_each(|who| groups.entry(self.row(who, is_relative)).or_default().push(who));
            groups.into_iter().map(|(text, ranks)| (ranks, text))
        };
        let (mut rows, mut alone): (Vec<_>, Vec<_>) =
            group(&mut self.ranks.keys().copied(), false).partition(|(ranks, _)| ranks.len() > 1);
        alone.sort();
        for (ranks, text) in group(&mut alone.iter().map(|(ranks, _)| ranks[0]), true) {
            if ranks.len() >= MIN_RELATIVE {
                rows.push((ranks, text));
            } else {
                rows.extend(ranks.into_iter().map(|who| (vec![who], self.row(who, false))));
            }
        }
        rows.sort();
        rows
    }

    fn row(&self, who: RankId, is_relative: bool) -> String {
        let origin = is_relative.then_some(who);
        match &self.ranks[&who] {
            State::Mpi(snapshot) => {
                let mut waits: Vec<_> = snapshot.waits.iter().map(|wait| self.wait(wait, origin)).collect();
                waits.sort();
                waits.join("; another thread: ")
            }
            State::Uninitialized => "has not called MPI_Init".into(),
            State::Initializing => "MPI_Init".into(),
            State::Silent => "is not waiting in MPI: it computes, sleeps or waits for something else".into(),
            State::Stopped => "is stopped, by a signal or a debugger".into(),
            State::Finalized => "has left MPI_Finalize".into(),
            State::Ended => "has exited".into(),
            State::Lost => "has failed".into(),
        }
    }

    fn wait(&self, wait: &Wait, origin: Option<RankId>) -> String {
        let mut parts: Vec<String> = Vec::new();
        for part in wait.transfers.iter().map(|transfer| self.transfer(transfer, origin)) {
            if !parts.contains(&part) {
                parts.push(part);
            }
        }
        let more = parts.len().saturating_sub(MAX_TRANSFERS) + wait.unlisted as usize;
        parts.truncate(MAX_TRANSFERS);
        parts.extend((more > 0).then(|| format!("and {more} more")));
        let call = if wait.is_blocking { wait.call.clone() } else { format!("runs, last in {}", wait.call) };
        match &parts[..] {
            [] => call,
            [only] if only.starts_with(&call) => only.clone(),
            _ => format!("{call}: {}", parts.join("; ")),
        }
    }

    fn transfer(&self, transfer: &Transfer, origin: Option<RankId>) -> String {
        let Transfer { role, comm, bytes, .. } = transfer;
        let peer = match (origin, transfer.peer.and_then(|name| self.who(name))) {
            (Some(origin), Some(peer)) if origin.world == peer.world => {
                let size = i64::from(self.worlds[origin.world].1);
                let ahead = (i64::from(peer.rank) - i64::from(origin.rank)).rem_euclid(size);
                format!("own rank{:+}", if ahead > size / 2 { ahead - size } else { ahead })
            }
            _ => self.peer(transfer.peer),
        };
        match role {
            Role::Send => format!("send of {bytes} bytes to {peer}, {}, on {comm}", tag(transfer)),
            Role::Receive => format!("receive from {peer}, {}, on {comm}", tag(transfer)),
            Role::Part { of } => format!("{of} on {comm}"),
            Role::Disk { of } => format!("{of} on {comm}, waiting for the file system"),
            Role::Lock { of } => format!("{of} on {comm}, waiting for the atomic mode's lock"),
        }
    }
}

/// "tag 7", or "any tag".
pub fn tag(transfer: &Transfer) -> String {
    transfer.tag.map_or("any tag".into(), |tag| format!("tag {tag}"))
}
