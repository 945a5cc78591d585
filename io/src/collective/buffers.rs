//! The aggregators' buffers. Each has two, so that one is filled while the other is written.

use std::sync::atomic::AtomicU64;

use halyard_host::shared_memory::{SharedHandle, SharedMemory};

use super::coverage::words_for;
use super::{Aggregation, Team};

/// Parts of a buffer start on pages of their own.
const ALIGNMENT: usize = 4096;

/// One buffer: an image of a chunk, and which of its bytes are written.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub image: *mut u8,
    pub coverage: &'a [AtomicU64],
}

enum Memory {
    /// Those of all this host's aggregators.
    Shared(SharedMemory),
    /// This rank's own, if it has any.
    Private(Box<[AtomicU64]>),
}

/// The buffers that this rank reaches with loads and stores.
pub(super) struct Buffers {
    memory: Memory,
    chunk: usize,
    /// For each aggregator, its place in the memory.
    places: Vec<Option<usize>>,
    /// For each rank, whether it shares the memory.
    is_near: Vec<bool>,
}

impl Buffers {
    /// Collective. Each host shares one segment, or else none does.
    pub fn new<T: Team>(team: &T, aggregation: &Aggregation) -> Result<Self, T::Error> {
        let (me, hosts, chunk) = (team.rank(), team.hosts(), aggregation.chunk as usize);
        let len_for = |is_near: &[bool]| {
            aggregation.aggregators.iter().filter(|&&rank| is_near[rank]).count() * 2 * slot_len(chunk)
        };
        let mut is_near: Vec<_> = hosts.iter().map(|&host| host == hosts[me]).collect();
        let leader = is_near.iter().position(|&it| it).expect("a rank is on its own host");
        let needs_segment = len_for(&is_near) > 0 && is_near[leader + 1..].contains(&true);
        let may_share = needs_segment && team.shares_memory();

        let made =
            (may_share && me == leader).then(|| SharedMemory::create(len_for(&is_near)).ok()).flatten();
        let handle = team.gather(made.as_ref().map(SharedMemory::handle).unwrap_or_default())?[leader];
        let attach =
            || (may_share && handle != SharedHandle::default()).then(|| SharedMemory::attach(&handle).ok());
        let segment = made.or_else(|| attach().flatten());
        let [all_succeeded] = team.least([u64::from(segment.is_some() == needs_segment)])?;

        let memory = match segment.filter(|_| all_succeeded != 0) {
            Some(mut segment) => {
                segment.seal();
                Memory::Shared(segment)
            }
            None => {
                is_near.iter_mut().enumerate().for_each(|(rank, it)| *it = rank == me);
                let words = vec![0u64; len_for(&is_near) / size_of::<u64>()].into_boxed_slice();
                // SAFETY: the two types have one layout. Zeroed so, pages cost nothing until they are touched.
                Memory::Private(unsafe { Box::from_raw(Box::into_raw(words) as *mut [AtomicU64]) })
            }
        };
        let mut places = 0..;
        let places =
            aggregation.aggregators.iter().map(|&rank| is_near[rank].then(|| places.next())?).collect();
        Ok(Self { memory, chunk, places, is_near })
    }

    /// Whether `rank` reaches this one's buffers itself.
    pub fn is_near(&self, rank: usize) -> bool {
        self.is_near[rank]
    }

    /// The buffer that the aggregator with this `index` uses in the round with this `number`, if it is near.
    pub fn slot(&self, index: usize, number: usize) -> Option<Slot<'_>> {
        let base = match &self.memory {
            Memory::Shared(segment) => segment.as_ptr(),
            Memory::Private(words) => words.as_ptr().cast_mut().cast(),
        };
        let image = base.wrapping_add((2 * self.places[index]? + number % 2) * slot_len(self.chunk));
        let words = image.wrapping_add(self.chunk.next_multiple_of(ALIGNMENT)).cast();
        // SAFETY: the words lie in the memory, are aligned, and are only ever used as atomics.
        Some(Slot { image, coverage: unsafe { std::slice::from_raw_parts(words, words_for(self.chunk)) } })
    }
}

fn slot_len(chunk: usize) -> usize {
    chunk.next_multiple_of(ALIGNMENT) + (words_for(chunk) * size_of::<u64>()).next_multiple_of(ALIGNMENT)
}
