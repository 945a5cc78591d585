//! The crate through its public interface. Collective accesses run on the real PML and collectives, over the
//! simulated network.
//!
//! `SIM_SEEDS=0..100000` sets the range of seeded cases, and `SIM_SEEDS=7..8` replays one.

mod baton;
mod collective;
mod file;
mod independent;
mod job;
#[path = "../../../datatype/tests/suite/model.rs"]
mod model;
mod part;
mod planning;
mod process;
mod scale;
mod team;
mod views;

use std::panic::{AssertUnwindSafe, catch_unwind};

use halyard_io::FileSystem;
use quickcheck::Gen;

const FILE_SYSTEMS: [FileSystem; 3] = [FileSystem::Local, FileSystem::CloseToOpen, FileSystem::Parallel];

/// Runs `case` for so many seeds. It says whether it came to what the test is about, and a quarter must.
fn for_seeds(count: u64, case: impl Fn(&mut Gen, u64) -> bool) {
    let seeds = std::env::var("SIM_SEEDS").unwrap_or(format!("0..{count}"));
    let (first, end) = seeds.split_once("..").expect("SIM_SEEDS reads FIRST..END");
    let (first, end): (u64, u64) = (first.parse().unwrap(), end.parse().unwrap());
    let run = |&seed: &u64| {
        catch_unwind(AssertUnwindSafe(|| case(&mut Gen::from_size_and_seed(100, seed), seed)))
            .unwrap_or_else(|_| panic!("replay this with SIM_SEEDS={seed}..{}", seed + 1))
    };
    let telling = (first..end).filter(run).count() as u64;
    assert!(end - first < count || telling >= (end - first) / 4, "only {telling} cases told anything");
}

fn pick<T: Copy>(g: &mut Gen, choices: &[T]) -> T {
    *g.choose(choices).unwrap()
}
