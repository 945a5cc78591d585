//! What in a scene points at the mistake: a cycle, a wait for a rank that has left, and near misses.

use std::collections::{BTreeMap, BTreeSet};

use halyard_pmi::watch::{Role, Snapshot, Transfer};

use super::scene::{Doing, Scene, Who, list, tag};

/// The most clues of one kind.
const MAX_OF_A_KIND: usize = 4;
/// The most ranks that a cycle shows.
const MAX_CYCLE: usize = 8;

/// One line for each clue.
pub fn find(scene: &Scene) -> Vec<String> {
    let (near, stray) = unreceived(scene);
    let kinds = [Vec::from_iter(cycle(scene)), dead_ends(scene), mixed_collectives(scene), near, stray];
    let shorten = |mut clues: Vec<String>| {
        let more = clues.len().saturating_sub(MAX_OF_A_KIND);
        clues.truncate(MAX_OF_A_KIND);
        clues.into_iter().chain((more > 0).then(|| format!("and {more} more like these")))
    };
    kinds.into_iter().flat_map(shorten).collect()
}

fn awaited(snapshot: &Snapshot) -> impl Iterator<Item = &Transfer> {
    snapshot.waits.iter().flat_map(|wait| &wait.transfers)
}

/// The transfers that `who` is blocked on, each with its peer.
fn edges(scene: &Scene, who: Who) -> Vec<(Who, &Transfer)> {
    let Some(Doing::Mpi(snapshot)) = scene.ranks.get(&who) else { return Vec::new() };
    let blocking = snapshot.waits.iter().filter(|wait| wait.is_blocking).flat_map(|wait| &wait.transfers);
    blocking.filter_map(|transfer| Some((scene.who(transfer.peer?)?, transfer))).collect()
}

/// A depth-first search, with a stack of its own since a path may hold every rank.
fn cycle(scene: &Scene) -> Option<String> {
    let (mut seen, mut on_path) = (BTreeSet::new(), BTreeSet::new());
    for &start in scene.ranks.keys() {
        let mut path = Vec::new();
        let mut next = Some(start);
        loop {
            match next {
                Some(who) if on_path.contains(&who) => {
                    let ranks = path.iter().map(|&(who, _)| who).skip_while(|&other| other != who);
                    return Some(show_cycle(scene, &ranks.collect::<Vec<_>>()));
                }
                Some(who) if seen.insert(who) => {
                    on_path.insert(who);
                    path.push((who, edges(scene, who).into_iter()));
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

fn show_cycle(scene: &Scene, ranks: &[Who]) -> String {
    let mut steps: Vec<_> = ranks.iter().chain(&ranks[..1]).map(Who::to_string).collect();
    let mut remark = String::new();
    if ranks.len() > MAX_CYCLE {
        steps.splice(3..ranks.len() - 1, ["...".to_owned()]);
        remark = format!(" ({} ranks)", ranks.len());
    }
    let roles: Vec<_> = ranks.iter().flat_map(|&who| edges(scene, who)).map(|(_, it)| &it.role).collect();
    remark += match roles[0] {
        role if roles.iter().any(|&other| other != role) => "",
        Role::Send => "; a send may wait for its receive, so post that first or use MPI_Sendrecv",
        Role::Part { .. } => "; HALYARD_STRICT=on checks that ranks agree on a collective's root and size",
        Role::Receive | Role::Disk { .. } | Role::Lock { .. } => "",
    };
    format!("cycle: {}{remark}", steps.join(" -> "))
}

fn dead_ends(scene: &Scene) -> Vec<String> {
    let mut waiters = BTreeMap::<_, BTreeSet<Who>>::new();
    for &who in scene.ranks.keys() {
        for (peer, _) in edges(scene, who) {
            let fate = match scene.ranks.get(&peer) {
                Some(Doing::Mpi(theirs))
                    if theirs.waits.iter().any(|wait| wait.call.ends_with("inalize")) =>
                {
                    "has already called MPI_Finalize"
                }
                Some(Doing::Finalized | Doing::Ended) => "has left",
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

fn mixed_collectives(scene: &Scene) -> Vec<String> {
    let mut comms = BTreeMap::<u64, (&str, BTreeMap<&str, BTreeSet<Who>>)>::new();
    for (who, snapshot) in scene.snapshots() {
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
fn unreceived(scene: &Scene) -> (Vec<String>, Vec<String>) {
    let (mut near, mut stray) = (Vec::new(), Vec::new());
    for (who, snapshot) in scene.snapshots() {
        for message in &snapshot.unreceived {
            let (sender, comm) = (scene.peer(message.peer), &message.comm);
            let held = match &message.role {
                Role::Part { of } => format!("{sender}'s part of {of} on {comm}"),
                _ => {
                    format!("a message of {} bytes from {sender}, {}, on {comm}", message.bytes, tag(message))
                }
            };
            match awaited(snapshot).find_map(|wanted| sole_difference(scene, wanted, message)) {
                Some(wanted) => near.push(format!("near miss: {who} has not received {held}; it {wanted}")),
                None if message.role == Role::Send => stray.push(format!("unreceived: {who} holds {held}")),
                // A rank that is late for a collective is sure to hold parts of it.
                None => {}
            }
        }
    }
    near.dedup();
    stray.dedup();
    (near, stray)
}

/// What `wanted` asks for instead, if it differs from `message` in one respect only.
fn sole_difference(scene: &Scene, wanted: &Transfer, message: &Transfer) -> Option<String> {
    let same_comm = wanted.context == message.context;
    match (&wanted.role, &message.role) {
        (Role::Receive, Role::Send) => {
            let same_peer = wanted.peer.is_none() || wanted.peer == message.peer;
            match (same_peer, wanted.tag.is_none() || wanted.tag == message.tag, same_comm) {
                (false, true, true) => Some(format!("waits for {}", scene.peer(wanted.peer))),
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
