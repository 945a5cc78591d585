//! One rank's part in a measurement: the traffic of the OSU benchmarks, with its data checked.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::Kind;
use super::mpi::{Burst, Mpi, WINDOW};

/// How long each size is timed for, unless a number of iterations is given.
const TARGET: Duration = Duration::from_millis(100);
/// The checked burst gives each message its own memory, within this much.
const CHECKED_BYTES: usize = 8 << 20;
const PAGE: usize = 4096;

pub struct Pair<'a> {
    mpi: &'a Mpi,
    kind: Kind,
    peer: i32,
    /// The lower half of the ranks sends first.
    leads: bool,
    outgoing: &'static mut [u8],
    incoming: &'static mut [u8],
}

impl<'a> Pair<'a> {
    pub fn new(mpi: &'a Mpi, kind: Kind, max_len: usize) -> Result<Pair<'a>> {
        let half = mpi.size / 2;
        let len = max_len.max(CHECKED_BYTES);
        let (outgoing, incoming) = (pages(len)?, pages(len)?);
        Ok(Pair { mpi, kind, peer: (mpi.rank + half) % mpi.size, leads: mpi.rank < half, outgoing, incoming })
    }

    /// The seconds that one round takes with messages of `len` bytes. Only rank 0's answer counts.
    pub fn measure(&mut self, len: usize, iterations: Option<u64>) -> Result<f64> {
        let count = if self.kind == Kind::Latency { 1 } else { WINDOW };
        let checked = Burst { count: count.min(CHECKED_BYTES / len.max(1)).max(1), len, stride: len };
        self.with_check(checked, 0, |pair| pair.time(checked, 1))?;

        // As in OSU, the timed messages share one buffer.
        let burst = Burst { count, len, stride: 0 };
        let iterations = match iterations {
            Some(iterations) => iterations,
            None => self.warm_up(burst),
        };
        let elapsed = self.with_check(burst, 1, |pair| pair.time(burst, iterations))?;
        Ok(elapsed.as_secs_f64() / iterations as f64)
    }

    /// Returns how many rounds fill the target time.
    fn warm_up(&mut self, burst: Burst) -> u64 {
        let mut rounds = 1;
        loop {
            let nanoseconds = self.time(burst, rounds).as_nanos() as u64;
            let elapsed = Duration::from_nanos(self.mpi.broadcast(nanoseconds));
            if elapsed >= TARGET / 10 {
                return ((rounds as f64 * TARGET.div_duration_f64(elapsed)) as u64).max(2);
            }
            rounds *= 4;
        }
    }

    fn time(&mut self, burst: Burst, rounds: u64) -> Duration {
        self.mpi.barrier();
        let start = Instant::now();
        (0..rounds).for_each(|_| self.round(burst));
        if self.mpi.size > 2 {
            self.mpi.barrier();
        }
        start.elapsed()
    }

    fn round(&mut self, burst: Burst) {
        let Pair { mpi, peer, .. } = *self;
        match (self.kind, self.leads) {
            (Kind::Latency, true) => {
                mpi.send(peer, &self.outgoing[..burst.len]);
                mpi.receive(peer, &mut self.incoming[..burst.len]);
            }
            (Kind::Latency, false) => {
                mpi.receive(peer, &mut self.incoming[..burst.len]);
                mpi.send(peer, &self.outgoing[..burst.len]);
            }
            (Kind::BothWays, _) => mpi.exchange(peer, burst, Some(self.incoming), Some(self.outgoing)),
            (Kind::Bandwidth | Kind::Rate, true) => {
                mpi.exchange(peer, burst, None, Some(self.outgoing));
                mpi.receive(peer, &mut []);
            }
            (Kind::Bandwidth | Kind::Rate, false) => {
                mpi.exchange(peer, burst, Some(self.incoming), None);
                mpi.send(peer, &[]);
            }
        }
    }

    /// Runs `traffic` on fresh data, and checks every byte that this rank should have received.
    fn with_check<T>(&mut self, burst: Burst, pass: u64, traffic: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let span = (burst.count - 1) * burst.stride + burst.len;
        let seed = |rank: i32| (burst.len as u64) << 32 ^ (rank as u64) << 8 ^ pass;
        let (mine, theirs) = (seed(self.mpi.rank), seed(self.peer));
        self.outgoing[..span].iter_mut().zip(pattern(mine)).for_each(|(byte, value)| *byte = value);
        self.incoming[..span].iter_mut().zip(pattern(theirs)).for_each(|(byte, value)| *byte = !value);
        let result = traffic(self);
        let receives = !self.leads || matches!(self.kind, Kind::Latency | Kind::BothWays);
        let wrong =
            self.incoming[..span].iter().zip(pattern(theirs)).position(|(&byte, value)| byte != value);
        if let Some(at) = wrong.filter(|_| receives) {
            bail!(
                "rank {}: byte {} of a {}-byte message from rank {} is wrong",
                self.mpi.rank,
                at % burst.len,
                burst.len,
                self.peer
            );
        }
        Ok(result)
    }
}

/// Bytes with no short period, so that a misplaced piece shows.
fn pattern(seed: u64) -> impl Iterator<Item = u8> {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    let start = seed.wrapping_mul(GOLDEN);
    (0u64..).map(move |index| ((start ^ start >> 32).wrapping_add(index).wrapping_mul(GOLDEN) >> 56) as u8)
}

/// Memory that starts on a page, for the rest of the process's life.
fn pages(len: usize) -> Result<&'static mut [u8]> {
    let mut memory = Vec::new();
    memory.try_reserve_exact(len + PAGE).with_context(|| format!("there is no memory for {len} bytes"))?;
    memory.resize(len + PAGE, 0);
    let offset = memory.as_ptr().align_offset(PAGE);
    Ok(&mut memory.leak()[offset..][..len])
}
