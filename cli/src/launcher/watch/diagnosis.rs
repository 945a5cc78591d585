//! Finds the likely causes of a hang in a wait table: a cycle, a wait for a rank that has left, and messages that
//! nearly match a receive.

use std::collections::{BTreeMap, BTreeSet};

use halyard_pmi::watch::{Role, Snapshot, Transfer};

use super::wait_table::{RankId, State, WaitTable, list, tag};

/// The most findings of one kind.
const MAX_OF_A_KIND: usize = 4;
/// The most ranks that a cycle shows.
const MAX_CYCLE: usize = 8;

/// The wait table and then the findings, as indented lines.
pub fn report(table: &WaitTable) -> String {
    findings(table).iter().fold(table.render(), |text, finding| text + "  " + finding + "\n")
}

fn findings(table: &WaitTable) -> Vec<String> {
    let (near, stray) = unreceived(table);
    let kinds = [Vec::from_iter(cycle(table)), dead_ends(table), mixed_collectives(table), near, stray];
    let shorten = |mut lines: Vec<String>| {
        let more = lines.len().saturating_sub(MAX_OF_A_KIND);
        lines.truncate(MAX_OF_A_KIND);
        lines.into_iter().chain((more > 0).then(|| format!("and {more} more like these")))
    };
    kinds.into_iter().flat_map(shorten).collect()
}

fn awaited(snapshot: &Snapshot) -> impl Iterator<Item = &Transfer> {
    snapshot.waits.iter().flat_map(|wait| &wait.transfers)
}

/// The transfers that `who` is blocked on, each with its peer.
fn edges(table: &WaitTable, who: RankId) -> Vec<(RankId, &Transfer)> {
    let Some(State::Mpi(snapshot)) = table.ranks.get(&who) else { return Vec::new() };
    let blocking = snapshot.waits.iter().filter(|wait| wait.is_blocking).flat_map(|wait| &wait.transfers);
    blocking.filter_map(|transfer| Some((table.who(transfer.peer?)?, transfer))).collect()
}

/// A depth-first search, with a stack of its own since a path may hold every rank.
fn cycle(table: &WaitTable) -> Option<String> {
    let (mut seen, mut on_path) = (BTreeSet::new(), BTreeSet::new());
    for &start in table.ranks.keys() {
        let mut path = Vec::new();
        let mut next = Some(start);
        loop {
            match next {
                Some(who) if on_path.contains(&who) => {
                    let ranks = path.iter().map(|&(who, _)| who).skip_while(|&other| other != who);
                    return Some(show_cycle(table, &ranks.collect::<Vec<_>>()));
                }
                Some(who) if seen.insert(who) => {
                    on_path.insert(who);
                    path.push((who, edges(table, who).into_iter()));
                }
                Some(_) => {}
                None => path.pop().into_iter().for_each(|(who, _)| _ = on_path.remove(&who)),
            }
            let Some((_, untried)) = path.last_mut() else { break };
            next = untried.next().map(|(peer, _)| peer);
        }
    }
    None
}

fn show_cycle(table: &WaitTable, ranks: &[RankId]) -> String {
    let mut steps: Vec<_> = ranks.iter().chain(&ranks[..1]).map(RankId::to_string).collect();
    let mut remark = String::new();
    if ranks.len() > MAX_CYCLE {
        steps.splice(3..ranks.len() - 1, ["...".to_owned()]);
        remark = format!(" ({} ranks)", ranks.len());
    }
    let roles: Vec<_> = ranks.iter().flat_map(|&who| edges(table, who)).map(|(_, it)| &it.role).collect();
    remark += match roles[0] {
        role if roles.iter().any(|&other| other != role) => "",
        Role::Send => "; a send may wait for its receive, so post that first or use MPI_Sendrecv",
        Role::Part { .. } => "; HALYARD_STRICT=on checks that ranks agree on a collective's root and size",
        Role::Receive | Role::Disk { .. } | Role::Lock { .. } => "",
    };
    format!("cycle: {}{remark}", steps.join(" -> "))
}

fn dead_ends(table: &WaitTable) -> Vec<String> {
    let mut waiters = BTreeMap::<_, BTreeSet<RankId>>::new();
    for &who in table.ranks.keys() {
        for (peer, _) in edges(table, who) {
            let fate = match table.ranks.get(&peer) {
                Some(State::Mpi(theirs))
                    if theirs.waits.iter().any(|wait| wait.call.ends_with("inalize")) =>
                {
                    "has already called MPI_Finalize"
                }
                Some(State::Finalized | State::Ended) => "has left",
                _ => continue,
            };
            waiters.entry((peer, fate)).or_default().insert(who);
        }
    }
    let describe = |((peer, fate), ranks)| {
        format!("dead end: {peer} {fate}, and is awaited by {}", list(&Vec::from_iter(ranks)))
    };
    waiters.into_iter().map(describe).collect()
}

fn mixed_collectives(table: &WaitTable) -> Vec<String> {
    let mut comms = BTreeMap::<u64, (&str, BTreeMap<&str, BTreeSet<RankId>>)>::new();
    for (who, snapshot) in table.snapshots() {
        for transfer in awaited(snapshot) {
            if let Role::Part { of } = &transfer.role {
                let (_, calls) = comms.entry(transfer.context).or_insert((&transfer.comm, BTreeMap::new()));
                calls.entry(of).or_default().insert(who);
            }
        }
    }
    let describe = |(comm, calls): (_, BTreeMap<_, _>)| {
        let sides =
            calls.into_iter().map(|(call, ranks)| format!("{} in {call}", list(&Vec::from_iter(ranks))));
        let sides: Vec<_> = sides.take(MAX_OF_A_KIND).collect();
        format!("near miss: different collectives on {comm}: {}", sides.join(", "))
    };
    comms.into_values().filter(|(_, calls)| calls.len() > 1).map(describe).collect()
}

/// The unreceived messages that nearly match what their rank waits for, and the others.
fn unreceived(table: &WaitTable) -> (Vec<String>, Vec<String>) {
    let (mut near, mut stray) = (Vec::new(), Vec::new());
    for (who, snapshot) in table.snapshots() {
        for message in &snapshot.unreceived {
            let (sender, comm) = (table.peer(message.peer), &message.comm);
            let held = match &message.role {
                Role::Part { of } => format!("{sender}'s part of {of} on {comm}"),
                _ => {
                    format!("a message of {} bytes from {sender}, {}, on {comm}", message.bytes, tag(message))
                }
            };
            match awaited(snapshot).find_map(|wanted| sole_difference(table, wanted, message)) {
                Some(wanted) => near.push(format!("near miss: {who} has not received {held}; it {wanted}")),
                None if message.role == Role::Send => stray.push(format!("unreceived: {who} holds {held}")),
                // A rank that is late for a collective always holds messages of it.
                None => {}
            }
        }
    }
    near.dedup();
    stray.dedup();
    (near, stray)
}

/// What `wanted` asks for instead, if it differs from `message` in one respect only.
fn sole_difference(table: &WaitTable, wanted: &Transfer, message: &Transfer) -> Option<String> {
    let same_comm = wanted.context == message.context;
    match (&wanted.role, &message.role) {
        (Role::Receive, Role::Send) => {
            let same_peer = wanted.peer.is_none() || wanted.peer == message.peer;
            match (same_peer, wanted.tag.is_none() || wanted.tag == message.tag, same_comm) {
                (false, true, true) => Some(format!("waits for {}", table.peer(wanted.peer))),
                (true, false, true) => Some(format!("waits for {}", tag(wanted))),
                (true, true, false) => Some(format!("waits on {}", wanted.comm)),
                _ => None,
            }
        }
        (Role::Part { of: own }, Role::Part { of: theirs }) if same_comm => {
            (own.split(' ').next() != theirs.split(' ').next()).then(|| format!("is in {own}"))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use halyard_pmi::watch::{Name, Wait};

    use super::super::wait_table::Doubt;
    use super::*;

    /// A world in which each rank receives from `source(rank)`.
    fn receiving(size: u32, source: impl Fn(u32) -> u32) -> WaitTable {
        let mut table = WaitTable::default();
        table.add_world(Some(9), size);
        for rank in 0..size {
            let peer = Some(Name { job: 9, rank: source(rank) });
            let receive =
                Transfer { role: Role::Receive, peer, tag: Some(7), context: 8, comm: "C".into(), bytes: 4 };
            let wait =
                Wait { call: "MPI_Recv".into(), is_blocking: true, transfers: vec![receive], unlisted: 0 };
            let snapshot = Snapshot { is_stuck: true, waits: vec![wait], ..Snapshot::default() };
            table.ranks.insert(RankId { world: 0, rank }, State::Mpi(snapshot));
        }
        table
    }

    fn doubt_after(change: impl Fn(u32, &mut Snapshot)) -> Option<Doubt> {
        let mut table = receiving(2, |rank| 1 - rank);
        for (who, state) in &mut table.ranks {
            let State::Mpi(snapshot) = state else { unreachable!() };
            change(who.rank, snapshot);
        }
        table.doubt()
    }

    #[test]
    fn a_ring_of_any_size_is_one_line_and_one_cycle() {
        assert_eq!(
            report(&receiving(100_000, |rank| (rank + 1) % 100_000)),
            "  ranks 0-99999  MPI_Recv: receive from own rank+1, tag 7, on C\n  \
             cycle: rank 0 -> rank 1 -> rank 2 -> ... -> rank 99999 -> rank 0 (100000 ranks)\n"
        );
    }

    #[test]
    fn ranks_that_wait_for_one_rank_share_a_line() {
        assert_eq!(
            report(&receiving(6, |rank| if rank == 2 { 4 } else { 2 })),
            "  ranks 0-1,3-5  MPI_Recv: receive from rank 2, tag 7, on C\n  \
             rank 2         MPI_Recv: receive from rank 4, tag 7, on C\n  \
             cycle: rank 2 -> rank 4 -> rank 2\n"
        );
    }

    #[test]
    fn only_a_closed_job_with_nothing_in_flight_is_beyond_doubt() {
        assert_eq!(doubt_after(|rank, it| it.balance = [5, 5u64.wrapping_neg()][rank as usize]), None);
        assert_eq!(doubt_after(|_, it| it.balance = 5), Some(Doubt::Traffic));
        assert_eq!(doubt_after(|rank, it| it.is_stuck = rank == 0), Some(Doubt::Traffic));
        assert!(matches!(doubt_after(|_, it| it.other_jobs = vec![3]), Some(Doubt::Outside(_))));
    }
}
