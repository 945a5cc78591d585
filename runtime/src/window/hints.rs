//! The info hints of a window. Those that allow weaker guarantees are kept, but buy no speed here.

use halyard_osc::Memory;

use crate::Info;
use crate::info::MEMORY_KINDS;

const NONCONTIGUOUS: &str = "alloc_shared_noncontig";
const ALIGNMENT: &str = "mpi_minimum_memory_alignment";
const ORDERING: &str = "accumulate_ordering";
const OPERATIONS: &str = "accumulate_ops";
const GRANULARITY: &str = "mpi_accumulate_granularity";
const FLAGS: [&str; 3] = ["no_locks", "same_size", "same_disp_unit"];

pub(super) fn allows_gaps(info: &Info) -> bool {
    info.flag(NONCONTIGUOUS) == Some(true)
}

/// The alignment that `info` asks for. One that is not a power of two is ignored.
pub(super) fn alignment(info: &Info) -> usize {
    let wanted = info.get(ALIGNMENT).and_then(|text| text.trim().parse::<usize>().ok());
    wanted.filter(|it| it.is_power_of_two()).unwrap_or(1)
}

pub(super) fn at_creation(info: &Info, memory: Memory) -> Info {
    let mut hints: Info = FLAGS.iter().map(|key| (key, false)).collect();
    hints.set(ORDERING, "rar,raw,war,waw");
    hints.set(OPERATIONS, "same_op_no_op");
    hints.set(GRANULARITY, 0);
    hints.set(NONCONTIGUOUS, allows_gaps(info));
    hints.set("mpi_memory_alloc_kinds", MEMORY_KINDS);
    if let Memory::Allocated(alignment @ 2..) | Memory::Shared(Some(alignment @ 2..)) = memory {
        hints.set(ALIGNMENT, alignment);
    }
    update(&mut hints, info);
    hints
}

/// Takes the known keys that have valid values.
pub(super) fn update(hints: &mut Info, info: &Info) {
    for (key, value) in info.iter() {
        let value = value.trim();
        let is_valid = match key {
            ORDERING => {
                value == "none"
                    || value.split(',').all(|it| ["rar", "raw", "war", "waw"].contains(&it.trim()))
            }
            OPERATIONS => ["same_op", "same_op_no_op"].contains(&value),
            GRANULARITY => value.parse::<usize>().is_ok(),
            _ => FLAGS.contains(&key) && info.flag(key).is_some(),
        };
        if is_valid {
            hints.set(key, value);
        }
    }
}
