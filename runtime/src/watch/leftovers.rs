//! What strict mode lists at the end: messages that were never received, and requests that never ended.

use std::io::Write;
use std::time::Duration;

use halyard_pml::Pattern;

use super::snapshot::{comm_name, name};
use crate::comm::Plane;
use crate::engine::{self, Engine};
use crate::{PeerId, lifecycle};

/// The most lines of each kind.
const MAX_LINES: usize = 20;
/// The closing barrier goes through the launcher, and may overtake the last messages by this much.
pub(crate) const STRAGGLERS: Duration = Duration::from_millis(20);

/// Every rank must have stopped sending.
pub(crate) fn list_leftovers() {
    let mut engine = engine::lock();
    engine.wait_with_timeout(STRAGGLERS, |_| false);
    let Engine { pml, send_buffers, operations, .. } = &mut *engine;
    send_buffers.reap(pml);
    let messages = pml.unexpected().filter(|it| Plane::User.holds(it.envelope.context)).map(|it| {
        let address = address(Some(it.peer), Pattern::exact(it.envelope));
        format!("unreceived message of {} bytes from {address}", it.len)
    });
    let transfers = pml.outstanding().filter(|it| Plane::User.holds(it.pattern.context())).map(|it| {
        let what = if it.is_receive { "receive from".into() } else { format!("send of {} bytes to", it.len) };
        format!("unfinished request: {what} {}", address(it.peer, it.pattern))
    });
    let others = Some(operations.active()).filter(|&count| count > 0).map(|count| {
        format!("unfinished requests of other kinds (collective, persistent or generalized): {count}")
    });
    let rank = lifecycle::process().rank;
    let lines = shorten(messages).into_iter().chain(shorten(transfers)).chain(others);
    let text: String = lines.map(|line| format!("rank {rank}: MPI_Finalize: {line}\n")).collect();
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn address(peer: Option<PeerId>, pattern: Pattern) -> String {
    let peer = peer.map_or("any rank".into(), |peer| format!("rank {}", name(peer).rank));
    let tag = pattern.tag().map_or("any tag".into(), |tag| format!("tag {}", tag.0));
    format!("{peer}, {tag}, on {}", comm_name(pattern.context()))
}

fn shorten(mut lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut shown: Vec<_> = lines.by_ref().take(MAX_LINES).collect();
    shown.extend(Some(lines.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
    shown
}
