//! The parts of the machine that this process is bound within, from its affinity mask and sysfs.

use std::fs;
use std::ops::RangeInclusive;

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

/// For each of [`RESOURCES`], the lowest CPU of the one that holds every CPU this process may run on.
pub fn bindings() -> [Option<u32>; RESOURCES.len()] {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
    let allowed =
        cpu_list(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or(""));
    let cpu = allowed.first().map_or(0, |range| *range.start());
    let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
    let read = |file: &str| fs::read_to_string(format!("{folder}/{file}")).ok();
    let cache = |level: &str| {
        let index = (0..8)
            .find(|index| read(&format!("cache/index{index}/level")).is_some_and(|it| it.trim() == level));
        read(&format!("cache/index{}/shared_cpu_list", index?))
    };
    let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
    let node = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .find(|name| name.starts_with("node"));
    let lists = [
        Some(format!("0-{}", u32::MAX)),
        read("topology/core_siblings_list"),
        node.and_then(|node| read(&format!("{node}/cpulist"))),
        cache("3"),
        cache("2"),
        cache("1"),
        read("topology/thread_siblings_list"),
        Some(cpu.to_string()),
    ];
    lists.map(|list| holder(&cpu_list(&list?), &allowed))
}

fn holder(resource: &[RangeInclusive<u32>], allowed: &[RangeInclusive<u32>]) -> Option<u32> {
    let holds =
        allowed.iter().cloned().flatten().all(|cpu| resource.iter().any(|range| range.contains(&cpu)));
    resource.first().filter(|_| holds).map(|range| *range.start())
}

/// Reads the kernel's notation, such as `0-3,8`.
fn cpu_list(text: &str) -> Vec<RangeInclusive<u32>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    text.trim().split(',').filter_map(range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_holds_a_process_only_if_it_has_all_its_cpus() {
        let package = cpu_list("4-7,12-15\n");
        assert_eq!(holder(&package, &cpu_list("\t5,12-13")), Some(4));
        assert_eq!(holder(&package, &cpu_list("7-8")), None);
    }
}
