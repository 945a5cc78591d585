//! This host's processors, and which of them a rank is pinned to.

use std::cell::LazyCell;

use crate::link::{Binding, Machine};
use crate::os::process::allowed_processors;

/// A hardware thread that the job may use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Processor {
    socket: i64,
    core: i64,
    number: usize,
}

/// The processors in the affinity mask, neighbours together. Read only if a rank is pinned.
pub struct Topology(LazyCell<Vec<Processor>>);

pub fn machine() -> Machine {
    let boot =
        std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| crate::os::host_name());
    Machine {
        helper_pid: std::process::id(),
        cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
        identity: format!("{boot}{:?}", allowed_processors()),
    }
}

impl Topology {
    pub fn new() -> Topology {
        Topology(LazyCell::new(|| {
            let read = |number, name| {
                let path = format!("/sys/devices/system/cpu/cpu{number}/topology/{name}");
                std::fs::read_to_string(path).ok()?.trim().parse().ok()
            };
            let describe = |number| Processor {
                socket: read(number, "physical_package_id").unwrap_or(0),
                core: read(number, "core_id").unwrap_or(number as i64),
                number,
            };
            let mut processors: Vec<_> = allowed_processors().into_iter().map(describe).collect();
            processors.sort();
            processors
        }))
    }

    /// The processors for one of `seats` ranks. None means that it is not pinned.
    pub fn processors(&self, binding: Binding, seat: u32, seats: u32) -> Vec<usize> {
        if binding == Binding::None {
            Vec::new()
        } else {
            choose(&self.0, binding, seat as usize, seats as usize)
        }
    }
}

fn choose(processors: &[Processor], binding: Binding, seat: usize, seats: usize) -> Vec<usize> {
    let cores: Vec<_> = processors.chunk_by(|a, b| (a.socket, a.core) == (b.socket, b.core)).collect();
    let units = match binding {
        Binding::Socket => processors.chunk_by(|a, b| a.socket == b.socket).collect(),
        Binding::Share | Binding::Core if seats <= cores.len() => cores,
        _ => processors.chunks(1).collect(),
    };
    let count = units.len();
    let range = match binding {
        _ if count == 0 => 0..0,
        Binding::Share if seats <= count => seat * count / seats..(seat + 1) * count / seats,
        Binding::Socket => seat * count / seats..seat * count / seats + 1,
        _ => seat % count..seat % count + 1,
    };
    units[range].concat().iter().map(|processor| processor.number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two sockets of two cores, where processors n and n + 4 are one core.
    fn pins(binding: Binding, seats: usize) -> Vec<Vec<usize>> {
        let mut processors: Vec<_> =
            (0..8).map(|n| Processor { socket: n % 4 / 2, core: n % 2, number: n as usize }).collect();
        processors.sort();
        (0..seats).map(|seat| choose(&processors, binding, seat, seats)).collect()
    }

    #[test]
    fn ranks_get_equal_shares_of_whole_cores() {
        assert_eq!(pins(Binding::Share, 2), [[0, 4, 1, 5], [2, 6, 3, 7]]);
        assert_eq!(pins(Binding::Share, 4), [[0, 4], [1, 5], [2, 6], [3, 7]]);
    }

    #[test]
    fn no_processor_is_shared_while_the_ranks_fit() {
        for seats in 1..=8 {
            let mut all = pins(Binding::Share, seats).concat();
            all.sort();
            assert_eq!(all, [0, 1, 2, 3, 4, 5, 6, 7]);
        }
    }

    #[test]
    fn a_named_binding_gives_each_rank_one_unit() {
        assert_eq!(pins(Binding::Core, 2), [[0, 4], [1, 5]]);
        assert_eq!(pins(Binding::Thread, 2), [[0], [4]]);
        assert_eq!(pins(Binding::Socket, 4)[1..3], [[0, 4, 1, 5], [2, 6, 3, 7]]);
    }
}
