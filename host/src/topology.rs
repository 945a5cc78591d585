//! The host's CPUs: which a process may run on, and which of them share a core, a cache or a package.
//!
//! A *CPU* is a hardware thread, numbered as the kernel does. Affinity masks and sysfs's description of the CPUs
//! are read here and nowhere else.

use std::{fmt, fs};

/// The most CPUs that Linux can be built for. The sets of libc and rustix hold 1,024, and a kernel with more
/// refuses to fill those.
const MAX_CPUS: usize = 8192;

/// A set of CPUs, in the kernel's format for an affinity mask.
#[derive(Clone, PartialEq, Eq)]
pub struct CpuSet([u64; MAX_CPUS / 64]);

impl CpuSet {
    const EMPTY: CpuSet = CpuSet([0; _]);

    /// The affinity mask of this thread. It is empty if the kernel does not say.
    pub fn allowed() -> CpuSet {
        CpuSet::allowed_for(0)
    }

    /// The affinity mask of process `pid`, likewise.
    pub fn allowed_for(pid: u32) -> CpuSet {
        let mut set = CpuSet::EMPTY;
        // SAFETY: the kernel writes no more than the size given.
        unsafe {
            libc::sched_getaffinity(pid as libc::pid_t, size_of_val(&set.0), set.0.as_mut_ptr().cast())
        };
        set
    }

    /// Makes this the affinity mask of this thread, unless the kernel refuses. It is one system call, so it may be
    /// used between `fork` and `exec`.
    pub fn bind_this_thread(&self) {
        // SAFETY: the kernel reads no more than the size given.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), self.0.as_ptr().cast()) };
    }

    /// Whether `cpu` is a member.
    pub fn contains(&self, cpu: usize) -> bool {
        self.0.get(cpu / 64).is_some_and(|word| word >> (cpu % 64) & 1 == 1)
    }

    /// Whether every member is also one of `other`.
    pub fn is_subset(&self, other: &CpuSet) -> bool {
        self.0.iter().zip(other.0).all(|(own, other)| own & !other == 0)
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it has no member.
    pub fn is_empty(&self) -> bool {
        *self == CpuSet::EMPTY
    }

    /// The members, in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..MAX_CPUS).filter(|&cpu| self.contains(cpu))
    }

    /// Reads the kernel's notation, such as `0-3,8`.
    fn parse(list: &str) -> CpuSet {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        list.trim().split(',').filter_map(range).flatten().collect()
    }
}

impl FromIterator<usize> for CpuSet {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> CpuSet {
        let mut set = CpuSet::EMPTY;
        cpus.into_iter().filter(|&cpu| cpu < MAX_CPUS).for_each(|cpu| set.0[cpu / 64] |= 1 << (cpu % 64));
        set
    }
}

impl fmt::Debug for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// How many threads of this process can run at once: the CPUs of its affinity mask, or fewer under a cgroup's quota.
pub fn usable_cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The CPU that this thread runs on.
pub fn current_cpu() -> Option<usize> {
    // SAFETY: the call takes no pointer.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok()
}

/// The processor's name, for reports.
pub fn model_name() -> Option<String> {
    let description = fs::read_to_string("/proc/cpuinfo").ok()?;
    description.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1.into()))
}

/// Where a CPU lies. In sorted order, the CPUs of a core are adjacent, and so are the cores of a package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// The package, or socket.
    pub package: i64,
    /// The core, numbered within its package.
    pub core: i64,
    /// The CPU itself.
    pub cpu: usize,
}

impl Location {
    /// Without sysfs, each CPU counts as a core of one package.
    pub fn of(cpu: usize) -> Location {
        let number = |file| read(cpu, file)?.trim().parse().ok();
        Location {
            package: number("topology/physical_package_id").unwrap_or(0),
            core: number("topology/core_id").unwrap_or(cpu as i64),
            cpu,
        }
    }
}

/// A part of the host that several CPUs may share.
#[derive(Clone, Copy, Debug)]
pub enum Domain {
    /// A socket.
    Package,
    /// The CPUs that are nearest to one bank of memory.
    NumaNode,
    /// The cache of this level.
    Cache(u8),
    /// A core, with all its hardware threads.
    Core,
}

impl Domain {
    /// The CPUs that share this part with `cpu`, itself included, if sysfs says.
    pub fn around(self, cpu: usize) -> Option<CpuSet> {
        let file = match self {
            Domain::Package => "topology/core_siblings_list".into(),
            Domain::NumaNode => {
                let entries = fs::read_dir(directory(cpu)).ok()?.flatten();
                let mut names = entries.filter_map(|entry| entry.file_name().into_string().ok());
                names.find(|name| name.starts_with("node"))? + "/cpulist"
            }
            Domain::Cache(level) => {
                let level_of = |cache: &str| read(cpu, &format!("{cache}/level"))?.trim().parse().ok();
                let mut caches = (0..8).map(|index| format!("cache/index{index}"));
                caches.find(|cache| level_of(cache) == Some(level))? + "/shared_cpu_list"
            }
            Domain::Core => "topology/thread_siblings_list".into(),
        };
        read(cpu, &file).map(|list| CpuSet::parse(&list))
    }
}

fn directory(cpu: usize) -> String {
    format!("/sys/devices/system/cpu/cpu{cpu}")
}

fn read(cpu: usize, file: &str) -> Option<String> {
    fs::read_to_string(format!("{}/{file}", directory(cpu))).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_holds_single_cpus_and_ranges_past_1024() {
        let set = CpuSet::parse("\t5,63-64,2000\n");
        assert_eq!((set.iter().collect(), set.len()), (vec![5, 63, 64, 2000], 4));
        assert!(CpuSet::parse("\n").is_empty() && !set.contains(MAX_CPUS));
    }

    #[test]
    fn a_thread_runs_on_the_cpu_that_it_is_bound_to() {
        let bind = || {
            let last = CpuSet::allowed().iter().last().unwrap();
            let only = CpuSet::from_iter([last]);
            only.bind_this_thread();
            assert_eq!((CpuSet::allowed(), current_cpu(), usable_cpus()), (only, Some(last), 1));
        };
        std::thread::spawn(bind).join().unwrap();
    }
}
