//! Sections of Fortran arrays, such as `a(1:9:2, :)`.
//!
//! A call's count and datatype describe the section as if its elements had no gaps between them: the *compact*
//! form. [`Section::overlay`] gives the datatype that finds the same data where it really is.

use smallvec::SmallVec;

use crate::{Buffer, Constructor, Datatype, Error, Field, Predefined};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Axis {
    count: usize,
    /// In bytes.
    stride: isize,
}

/// Where the bytes of a section lie, from its first element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Section {
    /// How many bytes lie in a row.
    run: usize,
    /// How the runs repeat, innermost first. None continues the one before it.
    axes: SmallVec<[Axis; 3]>,
}

impl Section {
    /// Elements of `element_len` bytes, with the count and byte stride of each of `dimensions`.
    /// Neither that length nor a count is zero.
    pub fn new(element_len: usize, dimensions: impl Iterator<Item = (usize, isize)>) -> Self {
        let mut section = Self { run: element_len, axes: SmallVec::new() };
        for (count, stride) in dimensions.filter(|&(count, _)| count != 1) {
            match section.axes.last_mut() {
                None if stride == section.run as isize => section.run *= count,
                Some(last) if stride == last.stride * last.count as isize => last.count *= count,
                _ => section.axes.push(Axis { count, stride }),
            }
        }
        section
    }

    /// The bytes in the section.
    pub fn size(&self) -> usize {
        self.axes.iter().fold(self.run, |size, axis| size * axis.count)
    }

    /// The bytes before its first gap.
    pub fn run(&self) -> usize {
        self.run
    }

    /// A datatype of which one instance, at the section's first element, holds what `count` instances of
    /// `datatype` hold in the compact form. They must lie within it.
    pub fn overlay(&self, count: usize, datatype: &Datatype) -> Result<Datatype, Error> {
        // SAFETY: only addresses are computed through it, which are offsets into the compact form.
        let data = unsafe { Buffer::typed(std::ptr::null_mut(), count, datatype) }?;
        let whole = Some(datatype.clone()).filter(Datatype::is_dense);
        let mut units = whole.into_iter().chain(datatype.basic().map(Datatype::from));
        match units.find(|unit| self.run.is_multiple_of(unit.size())) {
            Some(unit) if data.as_contiguous().is_some_and(<*mut u8>::is_null) => {
                self.start(data.len(), unit)
            }
            _ => self.piece_by_piece(&data, datatype),
        }
    }

    /// The distance in memory between all bytes that are `len` apart in the compact form, if there is only one.
    pub fn step(&self, len: usize) -> Option<isize> {
        let Some(outermost) = self.axes.last() else { return Some(len as isize) };
        let layer = self.size() / outermost.count;
        len.is_multiple_of(layer).then(|| (len / layer) as isize * outermost.stride)
    }

    /// Where the byte at `offset` of the compact form lies.
    fn locate(&self, offset: usize) -> isize {
        let (mut place, mut runs) = ((offset % self.run) as isize, offset / self.run);
        for axis in &self.axes {
            place += (runs % axis.count) as isize * axis.stride;
            runs /= axis.count;
        }
        place
    }

    /// The first `len` bytes, as `unit`s: whole layers of the outermost axis, then of the next, and so on.
    fn start(&self, len: usize, unit: Datatype) -> Result<Datatype, Error> {
        let (mut layer, mut block_len, mut fields) = (unit.clone(), self.run / unit.size(), Vec::new());
        let mut layer_len = self.run;
        if len <= layer_len {
            return Datatype::new(Constructor::Contiguous { count: len / unit.size(), inner: unit });
        }
        if !len.is_multiple_of(layer_len) {
            let (offset, len) = (self.locate(len - len % layer_len), len % layer_len / unit.size());
            fields.push(Field { offset, len, datatype: unit });
        }
        for &Axis { count, stride } in &self.axes {
            let layers = |count| {
                Datatype::new(Constructor::Hvector { count, block_len, stride, inner: layer.clone() })
            };
            let is_last = len <= layer_len * count;
            let rest = if is_last { len } else { len % (layer_len * count) };
            if rest >= layer_len {
                fields.push(Field {
                    offset: self.locate(len - rest),
                    len: 1,
                    datatype: layers(rest / layer_len)?,
                });
            }
            if is_last {
                break;
            }
            (layer, block_len, layer_len) = (layers(count)?, 1, layer_len * count);
        }
        fields.reverse();
        match &fields[..] {
            [only] if only.len == 1 => Ok(only.datatype.clone()),
            _ => Datatype::new(Constructor::Struct { fields }),
        }
    }

    /// A field for each part of `data` that has one basic type, and no gap in either layout.
    fn piece_by_piece(&self, data: &Buffer, datatype: &Datatype) -> Result<Datatype, Error> {
        let (mut fields, mut done) = (Vec::new(), 0);
        datatype.for_each_stretch(data.len(), |basic, len| {
            data.for_each_run(done, len, |start, len| {
                let (mut at, end) = (start.addr(), start.addr() + len);
                while at < end {
                    let len = (end - at).min(self.run - at % self.run);
                    // A gap may split a basic element, as when a complex number lies in two reals.
                    let basic = if len.is_multiple_of(basic.size()) { basic } else { Predefined::Byte };
                    fields.push(Field {
                        offset: self.locate(at),
                        len: len / basic.size(),
                        datatype: basic.into(),
                    });
                    at += len;
                }
            });
            done += len;
        });
        Datatype::new(Constructor::Struct { fields })
    }
}
