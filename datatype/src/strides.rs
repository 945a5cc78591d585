//! The addresses of a buffer's bytes, in a form that can be sent to another process.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Buffer;

/// Runs of equal length at equal distances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
pub struct Stride {
    address: u64,
    step: u64,
    len: u32,
    count: u32,
}

/// Where `len` bytes (below 4 GiB) of the packed form of `buffer` are, from `offset` on.
pub fn of(buffer: &Buffer, offset: usize, len: usize) -> Vec<Stride> {
    let mut strides = Vec::<Stride>::new();
    buffer.for_each_run(offset, len, |at, len| push(&mut strides, at.addr() as u64, len));
    strides
}

/// Adds a run (below 4 GiB) to the end.
pub fn push(strides: &mut Vec<Stride>, address: u64, len: usize) {
    let len = len as u32;
    match strides.last_mut().filter(|last| last.len == len) {
        Some(last) if last.count == 1 => (last.step, last.count) = (address.wrapping_sub(last.address), 2),
        Some(last) if last.nth(last.count) == address => last.count += 1,
        _ => strides.push(Stride { address, step: 0, len, count: 1 }),
    }
}

impl Stride {
    fn nth(&self, index: u32) -> u64 {
        self.address.wrapping_add(self.step.wrapping_mul(index.into()))
    }
}

/// The address and length of each run, in order.
pub fn runs(strides: &[Stride]) -> impl Iterator<Item = (u64, usize)> + Clone {
    strides.iter().flat_map(|stride| (0..stride.count).map(|index| (stride.nth(index), stride.len as usize)))
}

/// The bytes in all the runs.
pub fn len(strides: &[Stride]) -> usize {
    strides.iter().map(|stride| stride.len as usize * stride.count as usize).sum()
}

/// How many runs there are.
pub fn count(strides: &[Stride]) -> u32 {
    strides.iter().map(|stride| stride.count).sum()
}
