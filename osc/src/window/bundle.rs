//! The small puts and gets that wait to go to one target together.

use halyard_datatype::internal::strides::Stride;

use crate::staging::Staging;

/// With so many runs, or so many bytes of puts, a bundle leaves. It then still fits one active message.
const MAX_RUNS: usize = 1024;
const MAX_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Bundle {
    pub put_runs: Vec<Stride>,
    pub put_bytes: Staging,
    /// The remote address, the local one and the length of each.
    pub gets: Vec<(u64, *mut u8, usize)>,
}

impl Bundle {
    pub fn is_empty(&self) -> bool {
        self.put_runs.is_empty() && self.gets.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.put_runs.len().max(self.gets.len()) >= MAX_RUNS || self.put_bytes.len() >= MAX_BYTES
    }
}
