//! The real collectives and PML on the simulated network.
//!
//! `SIM_SEEDS=0..100000` sets the range of seeded schedules, and `SIM_SEEDS=7..8` replays one.

mod blocking;
mod faults;
mod job;
mod model;
mod requests;
mod results;
mod scale;
