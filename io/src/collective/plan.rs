//! Who goes through two phases, and who aggregates what. It does no I/O, and gives every rank the same answer.

use std::collections::BTreeMap;
use std::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::view::len;
use crate::{Access, Direction, FileSystem, Geometry};

/// Aggregators of one host on a local file system. More would only queue for the file's lock.
const LOCAL_AGGREGATORS: usize = 4;
/// A reader sieves up to so many times its bytes by itself.
const SIEVED_SPAN: u64 = 4;
/// A larger `cb_buffer_size` or `striping_unit` counts as this.
const LARGEST_CHUNK: u64 = 1 << 30;

/// What the program has asked for. Zero leaves the choice open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// `cb_nodes`: how many ranks aggregate.
    pub nodes: u64,
    /// `cb_buffer_size`: the most bytes that one does so at a time.
    pub buffer_size: u64,
    /// `striping_unit`: their ranges end on multiples of this.
    pub striping_unit: u64,
}

/// The file, cut into *chunks* that are dealt to the aggregators in turn. So each has the same stripes in every call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Aggregation {
    /// The ranks that aggregate.
    pub aggregators: Vec<usize>,
    /// The size of a block or stripe.
    pub unit: u64,
    /// The size of a chunk.
    pub chunk: u64,
    file_system: FileSystem,
    /// Whether the program has left every choice open.
    is_default: bool,
}

impl Aggregation {
    /// For ranks on these `hosts`.
    pub fn new(hosts: &[u64], hints: Hints, Geometry { file_system, block }: Geometry) -> Self {
        let or = |hint: u64, default: u64| if hint == 0 { default } else { hint };
        let unit = or(hints.striping_unit, block).min(LARGEST_CHUNK);
        let most = or(hints.buffer_size, unit.max(file_system.stage() as u64)).min(LARGEST_CHUNK);
        // A chunk is whole stripes, or else a stripe is whole chunks, if those fill half the buffer.
        let fewest = unit.div_ceil(most);
        let parts = (fewest..2 * fewest - 1).take(1 << 12).find(|parts| unit.is_multiple_of(*parts));
        let chunk = if most >= unit { most - most % unit } else { parts.map_or(most, |parts| unit / parts) };

        // Each host's first rank comes before any host's second.
        let mut counts = BTreeMap::<u64, usize>::new();
        let mut place_on = |host| *counts.entry(host).and_modify(|count| *count += 1).or_default();
        let mut ranks: Vec<_> =
            hosts.iter().enumerate().map(|(rank, &host)| (place_on(host), rank)).collect();
        ranks.sort_unstable();
        let per_host = if file_system == FileSystem::Local { LOCAL_AGGREGATORS } else { 1 };
        let count = or(hints.nodes, ranks.partition_point(|&(place, _)| place < per_host) as u64);
        let aggregators = ranks.into_iter().take(count as usize).map(|(_, rank)| rank).collect();
        Self { aggregators, unit, chunk, file_system, is_default: hints == Hints::default() }
    }

    /// The hints that come to this.
    pub fn hints(&self) -> Hints {
        Hints { nodes: self.aggregators.len() as u64, buffer_size: self.chunk, striping_unit: self.unit }
    }

    /// Whether a rank had better make its access alone, whatever the others do. Where all read from one cache, a
    /// few times its own bytes cost less than fetching those from another core.
    pub fn is_better_alone(&self, pattern: &Pattern, direction: Direction) -> bool {
        let has_few_gaps = (pattern.end - pattern.start) / SIEVED_SPAN <= pattern.bytes;
        direction == Direction::Read
            && self.file_system == FileSystem::Local
            && self.is_default
            && has_few_gaps
    }

    /// The offsets of the round that begins with the chunk that holds `offset`: a chunk for each aggregator.
    pub fn round(&self, offset: u64) -> Range<u64> {
        let start = offset - offset % self.chunk;
        start..start + self.chunk * self.aggregators.len() as u64
    }

    /// The chunk of `round` that falls to the aggregator with this `index`.
    pub fn chunk_of(&self, round: &Range<u64>, index: usize) -> Range<u64> {
        let count = self.aggregators.len() as u64;
        let start =
            round.start + (index as u64 + count - round.start / self.chunk % count) % count * self.chunk;
        start..start + self.chunk
    }
}

/// What a rank tells the others of its access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Pattern {
    /// Its first offset.
    pub start: u64,
    /// Just past its last.
    pub end: u64,
    /// Zero if it has no bytes, or has to go straight to the file.
    pub bytes: u64,
    /// How many runs they lie in.
    pub runs: u64,
    /// Those start and end on multiples of two to this power.
    pub alignment: u64,
}

impl Pattern {
    /// That of `access`.
    pub fn of(access: &Access<'_>) -> Self {
        let (view, positions) = (access.view, access.positions());
        if positions.is_empty() || !view.is_ascending() {
            return Self::default();
        }
        let (span, bytes) = (view.span(positions.clone()), len(&positions));
        let runs = if len(&span) == bytes { 1 } else { view.count_runs(positions) };
        // Even a single run may be visited in pieces, which are only as aligned as the view.
        let alignment = (span.start | span.end).trailing_zeros().min(view.alignment()).into();
        Self { start: span.start, end: span.end, bytes: bytes as u64, runs: runs as u64, alignment }
    }
}

/// The ranks of one call that go through two phases. The others go straight to the file.
#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    /// The offsets of each rank, which are empty if it goes straight.
    pub spans: Vec<Range<u64>>,
    /// Those of all together.
    pub span: Range<u64>,
    /// Their runs and the chunks start and end on multiples of two to this power.
    pub alignment: u32,
}

impl Plan {
    /// `None` if every rank goes straight: its runs are large, or its range is apart from those of the rest, or
    /// they are so far apart that a round would join hardly any.
    pub fn new(patterns: &[Pattern], aggregation: &Aggregation, direction: Direction) -> Option<Self> {
        let large_run = aggregation.file_system.large_run(direction) as u64;
        let is_small = |it: &Pattern| it.bytes > 0 && it.bytes / it.runs < large_run;
        if !patterns.iter().any(|it| is_small(it) && it.runs > 1) {
            return None;
        }
        let mut ranks: Vec<_> = (0..patterns.len()).filter(|&rank| is_small(&patterns[rank])).collect();
        ranks.sort_unstable_by_key(|&rank| patterns[rank].start);

        let (mut spans, mut span) = (vec![0..0; patterns.len()], None::<Range<u64>>);
        let mut rest = &ranks[..];
        while let Some(&first) = rest.first() {
            let Pattern { start, mut end, .. } = patterns[first];
            let overlaps = |&&rank: &&usize| {
                let overlaps = patterns[rank].start < end;
                end = if overlaps { end.max(patterns[rank].end) } else { end };
                overlaps
            };
            let group;
            (group, rest) = rest.split_at(rest.iter().take_while(overlaps).count());
            let most_runs = group.iter().map(|&rank| patterns[rank].runs).max().unwrap_or(0);
            let rounds = (end - start).div_ceil(len(&aggregation.round(0)) as u64);
            let is_dense = match direction {
                // A buffer that the program has made tiny does not call off the joining.
                Direction::Write => rounds < most_runs || (end - start) / most_runs < large_run,
                // Aggregators read the gaps too.
                Direction::Read => {
                    (end - start) / group.iter().map(|&it| patterns[it].runs).sum::<u64>() < large_run
                }
            };
            if group.len() > 1 && most_runs > 1 && is_dense {
                group.iter().for_each(|&rank| spans[rank] = patterns[rank].start..patterns[rank].end);
                span.get_or_insert(start..end).end = end;
            }
        }
        let alignments = ranks.iter().map(|&rank| patterns[rank].alignment as u32);
        Some(Self {
            spans,
            span: span?,
            alignment: alignments.fold(aggregation.chunk.trailing_zeros(), u32::min),
        })
    }
}

/// What two ranges have in common. It may be empty.
pub(super) fn overlap(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    one.start.max(other.start)..one.end.min(other.end)
}
