//! Converting data on its way between memory and the file, in pieces of bounded size.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use halyard_io::Direction;

use super::Data;
use crate::datatype::{Buffer, Datatype, Predefined, Type};
use crate::request::Status;
use crate::{Result, ensure, error, locked};

/// The most bytes of the file that are converted at a time, give or take an element.
const PIECE: usize = 1 << 20;

/// The program's function that converts so many elements, from this one on, between its buffer of a datatype and
/// their bytes in the file. It returns an error code.
pub type Conversion = Box<dyn Fn(*mut u8, &Arc<Type>, usize, *mut u8, usize) -> i32 + Send + Sync>;

/// A representation that the program has registered.
pub struct Converter {
    /// `None` to leave the bytes as they are.
    pub read: Option<Conversion>,
    /// Likewise.
    pub write: Option<Conversion>,
    /// The bytes that an element takes in the file.
    pub extent: Box<dyn Fn(Predefined) -> Result<usize> + Send + Sync>,
}

static REGISTERED: Mutex<BTreeMap<String, Arc<Converter>>> = Mutex::new(BTreeMap::new());

/// `MPI_Register_datarep`.
pub fn register(name: &str, converter: Converter) -> Result {
    let registered = &mut *locked(&REGISTERED);
    let is_new = Representation::predefined(name).is_none() && !registered.contains_key(name);
    ensure!(is_new, DupDatarep, "there is a representation called {name:?} already");
    registered.insert(name.into(), Arc::new(converter));
    Ok(())
}

pub(super) enum Representation {
    Native,
    External32,
    Registered(Arc<Converter>),
}

/// Whole elements that are converted together.
#[derive(Default)]
struct Piece {
    /// The bytes and the elements of the data that come before it.
    start: (usize, usize),
    stretches: Vec<Stretch>,
    len_in_file: usize,
}

struct Stretch {
    basic: Predefined,
    size_in_file: usize,
    count: usize,
}

impl Representation {
    fn predefined(name: &str) -> Option<Self> {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        (is("native") || is("internal"))
            .then_some(Self::Native)
            .or(is("external32").then_some(Self::External32))
    }

    pub fn named(name: &str) -> Result<Self> {
        let registered = || locked(&REGISTERED).get(name).cloned().map(Self::Registered);
        Self::predefined(name).or_else(registered).ok_or_else(|| {
            error!(
                UnsupportedDatarep,
                "{name:?} is no representation; use \"native\" or \"external32\", or register it"
            )
        })
    }

    fn size_of(&self, basic: Predefined) -> Result<usize> {
        match self {
            Self::Native => Ok(basic.size()),
            Self::External32 => Ok(basic.external_size()),
            Self::Registered(converter) => (converter.extent)(basic),
        }
    }

    /// `datatype` as it lies in the file.
    pub fn scale(&self, datatype: &Datatype) -> Result<Datatype> {
        match self {
            Self::Native => Ok(datatype.clone()),
            _ => datatype.scaled(&mut |basic| self.size_of(basic)),
        }
    }

    /// The bytes that `data` takes in the file.
    pub fn len_of(&self, data: &Data) -> Result<usize> {
        let datatype = data.datatype.datatype();
        let size = match self {
            Self::Native => return Ok(data.buffer.len()),
            Self::External32 => datatype.external32_size(),
            Self::Registered(_) => self.scale(datatype)?.size(),
        };
        let len = size.checked_mul(data.buffer.len().checked_div(datatype.size()).unwrap_or(0));
        len.ok_or_else(|| error!(Count, "the data would not fit in a file"))
    }

    /// Moves `data` piece by piece. `access` moves bytes as the file has them, which start so far into the data.
    pub fn transfer(
        &self,
        direction: Direction,
        data: &Data,
        mut access: impl FnMut(usize, &Buffer) -> Status,
    ) -> Status {
        if matches!(self, Self::Native) {
            return access(0, &data.buffer);
        }
        let (mut piece, mut stage, mut done_in_file) = (Piece::default(), Vec::new(), 0);
        // `Err` ends the transfer, with or without an error.
        let mut flush = |piece: &mut Piece| -> Result<(), Option<crate::Error>> {
            stage.resize(piece.len_in_file, 0);
            if direction == Direction::Write {
                self.convert(direction, data, piece, &mut stage)?;
            }
            // SAFETY: the access ends before the stage is used again.
            let moved = access(done_in_file, &unsafe { Buffer::bytes(stage.as_mut_ptr(), stage.len()) });
            done_in_file += moved.len;
            piece.truncate(moved.len);
            if direction == Direction::Read {
                self.convert(direction, data, piece, &mut stage)?;
            }
            piece.pass();
            if moved.error.is_some() || moved.len < stage.len() { Err(moved.error) } else { Ok(()) }
        };
        let (mut outcome, mut sizes) = (Ok(()), [None; Predefined::ALL.len()]);
        data.datatype.datatype().for_each_stretch(data.buffer.len(), |basic, len| {
            let mut add = || {
                let size_in_file = sizes[basic as usize].map_or_else(|| self.size_of(basic), Ok)?;
                sizes[basic as usize] = Some(size_in_file);
                let mut left = len / basic.size();
                while left > 0 {
                    let count = left.min((PIECE - piece.len_in_file).div_ceil(size_in_file));
                    piece.stretches.push(Stretch { basic, size_in_file, count });
                    (piece.len_in_file, left) = (piece.len_in_file + count * size_in_file, left - count);
                    if piece.len_in_file >= PIECE {
                        flush(&mut piece)?;
                    }
                }
                Ok(())
            };
            if outcome.is_ok() {
                outcome = add();
            }
        });
        let outcome =
            outcome.and_then(|()| if piece.stretches.is_empty() { Ok(()) } else { flush(&mut piece) });
        Status { len: piece.start.0, error: outcome.err().flatten(), ..Status::EMPTY }
    }

    fn convert(&self, direction: Direction, data: &Data, piece: &Piece, stage: &mut [u8]) -> Result {
        let (mut at, buffer) = (stage.as_mut_ptr(), &data.buffer);
        let function = match (self, direction) {
            (Self::Registered(converter), Direction::Read) => converter.read.as_ref(),
            (Self::Registered(converter), Direction::Write) => converter.write.as_ref(),
            _ => None,
        };
        if let Some(function) = function {
            let count = piece.stretches.iter().map(|it| it.count).sum();
            let code =
                if count == 0 { 0 } else { function(data.base, &data.datatype, count, at, piece.start.1) };
            ensure!(code == 0, Conversion, "the program's conversion function returned error code {code}");
            return Ok(());
        }
        for (Stretch { basic, size_in_file, count }, bytes) in piece.with_bytes() {
            let is_copied = !matches!(self, Self::External32);
            ensure!(
                !is_copied || *size_in_file == basic.size(),
                Conversion,
                "{} has another size in the file than in memory, so it needs a conversion function",
                basic.name()
            );
            // SAFETY: the program vouches for its data, and the stage holds the piece.
            unsafe {
                match (direction, is_copied) {
                    (Direction::Write, true) => buffer.pack(bytes.start, at, bytes.len()),
                    (Direction::Read, true) => buffer.unpack(bytes.start, at, bytes.len()),
                    (Direction::Write, false) => _ = basic.pack_external32(buffer, bytes, at),
                    (Direction::Read, false) => _ = basic.unpack_external32(buffer, bytes, at),
                }
            }
            at = at.wrapping_add(count * size_in_file);
        }
        Ok(())
    }
}

impl Piece {
    /// Each stretch, and its bytes in the packed form of the data.
    fn with_bytes(&self) -> impl Iterator<Item = (&Stretch, Range<usize>)> {
        self.stretches.iter().scan(self.start.0, |end, stretch| {
            let start = std::mem::replace(end, *end + stretch.count * stretch.basic.size());
            Some((stretch, start..*end))
        })
    }

    /// Keeps the elements that lie wholly within the first `len` bytes in the file.
    fn truncate(&mut self, mut len: usize) {
        for stretch in &mut self.stretches {
            let count = stretch.count.min(len / stretch.size_in_file);
            len = if count < stretch.count { 0 } else { len - count * stretch.size_in_file };
            stretch.count = count;
        }
    }

    /// Becomes the empty piece that follows it.
    fn pass(&mut self) {
        for Stretch { basic, count, .. } in self.stretches.drain(..) {
            self.start = (self.start.0 + count * basic.size(), self.start.1 + count);
        }
        self.len_in_file = 0;
    }
}
