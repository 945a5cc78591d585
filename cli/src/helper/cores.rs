//! Which of this host's CPUs each rank is pinned to.

use std::cell::LazyCell;

use halyard_host::topology::{self, CpuSet, Location};

use crate::link::{Binding, Machine};

/// The CPUs of the helper's affinity mask, sorted by location. Sysfs is read only if a rank is pinned.
pub struct Cpus(LazyCell<Vec<Location>>);

pub fn machine() -> Machine {
    let boot =
        std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| crate::os::host_name());
    Machine {
        helper_pid: std::process::id(),
        cores: topology::usable_cpus() as u32,
        identity: format!("{boot}{:?}", CpuSet::allowed()),
    }
}

impl Cpus {
    pub fn new() -> Cpus {
        Cpus(LazyCell::new(|| {
            let mut cpus: Vec<_> = CpuSet::allowed().iter().map(Location::of).collect();
            cpus.sort();
            cpus
        }))
    }

    /// The affinity mask for number `index` of the host's `ranks`, or `None` if it is not pinned.
    pub fn mask(&self, binding: Binding, index: u32, ranks: u32) -> Option<CpuSet> {
        let cpus =
            (binding != Binding::None).then(|| choose(&self.0, binding, index as usize, ranks as usize))?;
        (!cpus.is_empty()).then(|| cpus.into_iter().collect())
    }
}

fn choose(cpus: &[Location], binding: Binding, index: usize, ranks: usize) -> Vec<usize> {
    let cores: Vec<_> = cpus.chunk_by(|a, b| (a.package, a.core) == (b.package, b.core)).collect();
    let units = match binding {
        Binding::Socket => cpus.chunk_by(|a, b| a.package == b.package).collect(),
        Binding::Share | Binding::Core if ranks <= cores.len() => cores,
        _ => cpus.chunks(1).collect(),
    };
    let count = units.len();
    let range = match binding {
        _ if count == 0 => 0..0,
        Binding::Share if ranks <= count => index * count / ranks..(index + 1) * count / ranks,
        Binding::Socket => index * count / ranks..index * count / ranks + 1,
        _ => index % count..index % count + 1,
    };
    units[range].concat().iter().map(|location| location.cpu).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two sockets of two cores, where CPUs n and n + 4 are one core.
    fn pins(binding: Binding, ranks: usize) -> Vec<Vec<usize>> {
        let mut cpus: Vec<_> =
            (0..8).map(|n| Location { package: n % 4 / 2, core: n % 2, cpu: n as usize }).collect();
        cpus.sort();
        (0..ranks).map(|index| choose(&cpus, binding, index, ranks)).collect()
    }

    #[test]
    fn ranks_get_equal_shares_of_whole_cores() {
        assert_eq!(pins(Binding::Share, 2), [[0, 4, 1, 5], [2, 6, 3, 7]]);
        assert_eq!(pins(Binding::Share, 4), [[0, 4], [1, 5], [2, 6], [3, 7]]);
    }

    #[test]
    fn no_cpu_is_shared_while_the_ranks_fit() {
        for ranks in 1..=8 {
            let mut all = pins(Binding::Share, ranks).concat();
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
