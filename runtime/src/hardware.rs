//! MPI's hardware resources: their names, and which of them this process is bound within.

use halyard_host::topology::{CpuSet, Domain};

/// The kinds of resource, largest first, by the names that hwloc has made usual.
pub const RESOURCES: [&str; 8] =
    ["Machine", "Package", "NUMANode", "L3Cache", "L2Cache", "L1Cache", "Core", "PU"];

/// The position in [`RESOURCES`] of a value of the hint `mpi_hw_resource_type`.
pub fn resource_named(name: &str) -> Option<usize> {
    let name = match name.trim_start_matches("hwloc://") {
        "mpi_shared_memory" | "node" => "Machine",
        "socket" => "Package",
        "hwthread" => "PU",
        name => name,
    };
    RESOURCES.iter().position(|it| it.eq_ignore_ascii_case(name))
}

/// For each kind in [`RESOURCES`], the instance that holds this thread's whole affinity mask, named by its lowest
/// CPU. `None` if the mask spans several.
pub fn bindings() -> [Option<u32>; RESOURCES.len()] {
    use Domain::{Cache, Core, NumaNode, Package};
    let allowed = CpuSet::allowed();
    let cpu = allowed.iter().next().unwrap_or(0);
    let [package, node, l3, l2, l1, core] =
        [Package, NumaNode, Cache(3), Cache(2), Cache(1), Core].map(|it| holder(&it.around(cpu)?, &allowed));
    [Some(0), package, node, l3, l2, l1, core, holder(&CpuSet::from_iter([cpu]), &allowed)]
}

fn holder(resource: &CpuSet, allowed: &CpuSet) -> Option<u32> {
    resource.iter().next().filter(|_| allowed.is_subset(resource)).map(|cpu| cpu as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_holds_a_process_only_if_it_has_all_its_cpus() {
        let package = (4..8).chain(12..16).collect();
        assert_eq!(holder(&package, &CpuSet::from_iter([5, 12, 13])), Some(4));
        assert_eq!(holder(&package, &CpuSet::from_iter([7, 8])), None);
    }
}
