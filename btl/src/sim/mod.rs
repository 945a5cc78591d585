//! A seeded network in virtual time, for running many ranks in one process.
//!
//! It delays, refuses and fails endpoints as its seed dictates, so the same seed and the same calls
//! replay the same run. A rank's clock ticks once each time it polls.
//!
//! ```
//! use halyard_btl::sim::{Network, SimConfig};
//!
//! let network = Network::new(3, SimConfig::hostile(42));
//! let modules: Vec<_> = (0..3).map(|rank| network.module(rank)).collect();
//! network.kill(2);
//! ```

mod module;
mod network;
mod regions;
#[cfg(test)]
mod tests;

pub use module::Sim;
pub use network::{Counters, Network};

use crate::{Capabilities, Limits};

/// How a simulated network behaves.
#[derive(Clone, Copy, Debug)]
pub struct SimConfig {
    /// Decides every delay and refusal.
    pub seed: u64,
    /// What each module claims, and enforces.
    pub limits: Limits,
    /// A connection, message or transfer takes up to this many polls.
    pub max_delay: u64,
    /// The share of operations that are answered retry for no reason. Below 100.
    pub refusal_percent: u64,
    /// Sends to one peer are refused while this many are undelivered.
    pub window: usize,
    /// A death is reported only to peers that check the dead rank or operate on it.
    pub silent_deaths: bool,
}

impl SimConfig {
    /// A network with every ability that neither delays nor refuses.
    pub fn calm() -> Self {
        let limits = Limits {
            max_inline: 64,
            max_send: 8 << 10,
            max_eager: 8 << 10,
            max_rdma: 1 << 20,
            capabilities: Capabilities::all(),
        };
        Self { seed: 0, limits, max_delay: 0, refusal_percent: 0, window: usize::MAX, silent_deaths: false }
    }

    /// A network whose limits, abilities, delays and refusals are all drawn from `seed`.
    pub fn hostile(seed: u64) -> Self {
        let mut random = Random::new(!seed);
        let limits = Limits {
            max_inline: random.pick(&[0, 64, 220]),
            max_send: random.pick(&[1 << 10, 1500, 8 << 10, 32 << 10]),
            max_eager: random.pick(&[8 << 10, 12_345]),
            max_rdma: random.pick(&[4 << 10, 10_000, 1 << 20]),
            capabilities: Capabilities::from_bits_truncate(random.bits() as u32),
        };
        Self {
            seed,
            limits,
            max_delay: random.pick(&[0, 2, 12]),
            refusal_percent: random.pick(&[0, 10, 60]),
            window: random.pick(&[1, 4, 64]),
            silent_deaths: false,
        }
    }
}

/// The SplitMix64 generator, written out so that a seed means the same run in every version.
#[derive(Clone, Debug)]
pub struct Random(u64);

impl Random {
    /// The sequence that `seed` names.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// The next 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// A number from 0 to `bound - 1`.
    pub fn below(&mut self, bound: u64) -> u64 {
        self.bits() % bound
    }

    /// One of `choices`.
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}
