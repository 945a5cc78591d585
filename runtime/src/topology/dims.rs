//! Splits a number of processes into dimensions that are as close to each other as possible.

use crate::{Result, ensure};

/// Replaces the zeros in `dims`, largest first, so that the product is `nodes`.
pub fn balance(nodes: i32, dims: &mut [i32]) -> Result {
    ensure!(nodes > 0, Arg, "nnodes is {nodes}, and must be positive");
    ensure!(dims.iter().all(|&len| len >= 0), Dims, "the dimensions {dims:?} must not be negative");
    let fixed = dims.iter().filter(|&&len| len > 0).fold(1i64, |all, &len| all.saturating_mul(len.into()));
    let free = dims.iter().filter(|&&len| len == 0).count();
    let fits = if free == 0 { fixed == nodes.into() } else { i64::from(nodes) % fixed == 0 };
    ensure!(fits, Dims, "{nodes} processes cannot fill a grid of {dims:?}");

    let rest = nodes as u32 / fixed as u32;
    let small = (1..=rest.isqrt()).filter(|&divisor| rest.is_multiple_of(divisor));
    let mut divisors: Vec<_> = small.flat_map(|divisor| [divisor, rest / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search =
        Search { divisors: &divisors, chosen: Vec::new(), best: Vec::new(), best_spread: u32::MAX };
    // A 31-bit number has no more factors above 1 than that.
    search.extend(rest, free.min(31) as u32);
    let mut best = search.best.into_iter();
    dims.iter_mut().filter(|len| **len == 0).for_each(|len| *len = best.next().unwrap_or(1) as i32);
    Ok(())
}

/// Branch and bound over falling sequences of factors, for the least gap between first and last.
/// Of equal gaps the one with larger factors wins, as in MPICH and Open MPI.
struct Search<'a> {
    divisors: &'a [u32],
    chosen: Vec<u32>,
    best: Vec<u32>,
    best_spread: u32,
}

impl Search<'_> {
    fn extend(&mut self, rest: u32, slots: u32) {
        let (first, last) = (self.chosen.first().copied(), self.chosen.last().copied());
        if slots == 0 {
            let spread = first.unwrap_or(0) - last.unwrap_or(0);
            if spread < self.best_spread
                || (spread == self.best_spread && self.chosen.last() > self.best.last())
            {
                (self.best, self.best_spread) = (self.chosen.clone(), spread);
            }
            return;
        }
        // The next factor is at least the geometric mean of what is left, and the last at most that.
        let mean = self.divisors.partition_point(|divisor| divisor.saturating_pow(slots) < rest);
        for &factor in self.divisors[mean..].iter().filter(|&&factor| rest.is_multiple_of(factor)) {
            let least_spread = first.unwrap_or(factor).saturating_sub(self.divisors[mean]);
            if last.is_some_and(|last| factor > last) || least_spread > self.best_spread {
                break;
            }
            self.chosen.push(factor);
            self.extend(rest / factor, slots - 1);
            self.chosen.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn balanced<const N: usize>(nodes: i32, mut dims: [i32; N]) -> [i32; N] {
        balance(nodes, &mut dims).unwrap();
        dims
    }

    #[test]
    fn no_three_factors_are_closer_than_the_ones_found() {
        for nodes in 1..500 {
            let [a, b, c] = balanced(nodes, [0; 3]);
            let triples = (1..=nodes).flat_map(|a| (1..=a).map(move |b| (a, b, nodes / (a * b))));
            let least =
                triples.filter(|&(a, b, c)| c <= b && a * b * c == nodes).map(|(a, _, c)| a - c).min();
            assert!(a >= b && b >= c && a * b * c == nodes && Some(a - c) == least, "{nodes}: {a} {b} {c}");
        }
    }

    #[test]
    fn fixed_dimensions_stay_and_extremes_end() {
        assert_eq!(balanced(6, [0, 3, 0]), [2, 3, 1]);
        assert_eq!(balanced(360, [0; 3]), [10, 6, 6]);
        assert_eq!(balanced(i32::MAX, [0; 2]), [i32::MAX, 1]);
        assert_eq!(balanced(2_095_133_040, [0; 40]).iter().product::<i32>(), 2_095_133_040);
        assert_eq!(balanced(2_095_133_040, [0; 8]).iter().product::<i32>(), 2_095_133_040);
    }
}
