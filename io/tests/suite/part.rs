//! One rank's access, with the place of every byte in the file and in memory written out.

use std::collections::HashSet;

use halyard_datatype::{Buffer, Constructor, Datatype};
use halyard_io::{Access, Direction, View};
use quickcheck::Gen;

use crate::model::{Model, below, random_type};
use crate::pick;

/// What memory holds where no data is.
const FILLER: u8 = 0xee;

pub fn bytes(count: usize) -> Datatype {
    Datatype::new(Constructor::Contiguous { count, inner: Datatype::BYTE }).unwrap()
}

pub fn resized(inner: Datatype, extent: isize) -> Datatype {
    Datatype::new(Constructor::Resized { lower_bound: 0, extent, inner }).unwrap()
}

pub fn spaced(count: usize, stride: isize, inner: Datatype) -> Datatype {
    Datatype::new(Constructor::Hvector { count, block_len: 1, stride, inner }).unwrap()
}

/// A byte that depends on all of `offset` and `salt`.
pub fn noise(offset: u64, salt: u64) -> u8 {
    let mixed = (offset ^ salt << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 56) as u8
}

pub fn first_difference(one: &[u8], other: &[u8]) -> Option<usize> {
    (one != other).then(|| one.iter().zip(other).take_while(|(a, b)| a == b).count())
}

/// A view, and its first copy flattened.
pub struct Layout {
    pub view: View,
    pub first: Vec<u64>,
    pub extent: isize,
}

impl Layout {
    pub fn new(displacement: u64, filetype: &Datatype) -> Self {
        let model = Model::of(filetype);
        let first = model.bytes(1).into_iter().map(|at| displacement.checked_add_signed(at as i64).unwrap());
        let view = View::new(displacement, filetype).expect("the filetype lies within the file");
        Self { view, first: first.collect(), extent: model.extent() }
    }

    /// Runs of `len` bytes, one in each `period`.
    pub fn cyclic(start: u64, len: usize, period: usize) -> Self {
        Self::new(start, &resized(bytes(len), period as isize))
    }

    /// Some filetype with data, which lies from `start` on. About half of them ascend.
    pub fn random(g: &mut Gen, start: u64) -> Self {
        let must_ascend = below(g, 3) == 0;
        loop {
            let depth = 1 + below(g, 3);
            let mut filetype = random_type(g, depth);
            if must_ascend {
                let extent = filetype.true_extent() + below(g, 9) as isize;
                filetype = resized(filetype, extent);
            }
            if filetype.size() > 0 && (!must_ascend || Model::of(&filetype).bytes(1).is_sorted()) {
                return Self::new(
                    start + filetype.true_lower_bound().min(0).unsigned_abs() as u64,
                    &filetype,
                );
            }
        }
    }

    /// The offsets from `position` on. Copies do not go backwards.
    pub fn offsets(&self, position: u64) -> impl Iterator<Item = u64> {
        let size = self.first.len() as u64;
        let end = if self.extent < 0 { size } else { u64::MAX };
        (position..end).map(move |at| self.first[(at % size) as usize] + at / size * self.extent as u64)
    }
}

/// Some instances of a type, with a margin on either side.
pub struct Memory {
    bytes: Vec<u8>,
    /// The index in `bytes` of every packed byte.
    places: Vec<usize>,
    buffer: Buffer,
}

impl Memory {
    pub fn new(count: usize, datatype: &Datatype) -> Self {
        let offsets = Model::of(datatype).bytes(count);
        let (start, end) = (offsets.iter().min().unwrap_or(&0) - 64, offsets.iter().max().unwrap_or(&0) + 64);
        let mut bytes = vec![FILLER; (end - start) as usize];
        // SAFETY: `bytes` covers every offset and lives as long as the buffer.
        let buffer = unsafe { Buffer::typed(bytes.as_mut_ptr().wrapping_offset(-start), count, datatype) };
        Self {
            bytes,
            places: offsets.iter().map(|at| (at - start) as usize).collect(),
            buffer: buffer.unwrap(),
        }
    }

    pub fn dense(len: usize) -> Self {
        Self::new(len, &Datatype::BYTE)
    }

    /// Up to `most` bytes, each in a place of its own.
    pub fn random(g: &mut Gen, most: usize) -> Self {
        let datatype = if pick(g, &[true, false]) { Datatype::BYTE } else { random_type(g, 2) };
        if !(1..=most).contains(&datatype.size()) || datatype.extent().unsigned_abs() > 20 * datatype.size() {
            return Self::dense(most);
        }
        let memory = Self::new(most / datatype.size(), &datatype);
        let is_apart =
            datatype.is_dense() || HashSet::<_>::from_iter(&memory.places).len() == memory.places.len();
        if is_apart { memory } else { Self::random(g, most) }
    }
}

pub struct Part {
    pub direction: Direction,
    /// That of every byte.
    pub offsets: Vec<u64>,
    /// What a write has for each. It is odd, and the same for all parts with one salt, so these may overlap.
    pub data: Vec<u8>,
    pub position: u64,
    view: View,
    memory: Memory,
}

impl Part {
    pub fn new(direction: Direction, layout: &Layout, position: u64, mut memory: Memory, salt: u64) -> Self {
        let offsets: Vec<_> = layout.offsets(position).take(memory.places.len()).collect();
        let mut data = Vec::new();
        if direction == Direction::Write {
            data.extend(offsets.iter().map(|&offset| noise(offset, salt) | 1));
            memory.places.iter().zip(&data).for_each(|(&place, &byte)| memory.bytes[place] = byte);
        }
        Self { direction, offsets, data, view: layout.view.clone(), position, memory }
    }

    /// Up to `most` bytes, which all lie below `end`.
    pub fn random(
        g: &mut Gen,
        direction: Direction,
        layout: &Layout,
        most: usize,
        end: u64,
        salt: u64,
    ) -> Self {
        let position = pick(g, &[0, 1]) * below(g, 2 * layout.first.len()) as u64;
        let len = layout.offsets(position).take(most).take_while(|&offset| offset < end).count();
        Self::new(direction, layout, position, Memory::random(g, len), salt)
    }

    pub fn access(&self) -> Access<'_> {
        // SAFETY: the memory is this part's own.
        unsafe { Access::new(self.direction, &self.view, self.position, &self.memory.buffer) }
    }

    /// The packed form starts with `data`, and no other byte of the memory has changed.
    pub fn assert_holds(&self, data: &[u8]) {
        let mut expected = vec![FILLER; self.memory.bytes.len()];
        self.memory.places.iter().zip(data).for_each(|(&place, &byte)| expected[place] = byte);
        let wrong = first_difference(&expected, &self.memory.bytes);
        assert_eq!(wrong, None, "memory is wrong after a {:?} of {} bytes", self.direction, data.len());
    }
}
