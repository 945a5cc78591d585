//! The portable representation: big-endian, with sizes that MPI fixes.

use std::mem::MaybeUninit;
use std::ops::Range;

use rustc_apfloat::ieee::{Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use crate::buffer::STAGE;
use crate::predefined::{Class, Number, Predefined};
use crate::reduce::wide::F80;
use crate::{Buffer, Datatype};

const _: () = assert!(cfg!(target_endian = "little"), "the conversions assume a little-endian host");

impl Datatype {
    /// Bytes that one instance takes in external32; never more than [`size`](Self::size).
    pub fn external32_size(&self) -> usize {
        let signature = self.map().signature.as_ref();
        signature.and_then(|s| s.prefix(self.size(), |amount| amount.bytes)).map_or(0, |whole| whole.external)
    }

    /// Writes the instances in `data` to `dst` in external32. A `long` keeps its low four bytes and
    /// a wide character its low two.
    ///
    /// # Safety
    /// `data` must have been made with this type, and `dst` be writable for all its instances.
    pub unsafe fn pack_external32(&self, data: &Buffer, mut dst: *mut u8) {
        self.for_each_stretch_of(data, |basic, bytes| {
            // SAFETY: the stretch lies within `data`, and `dst` has room for it.
            dst = unsafe { basic.pack_external32(data, bytes, dst) };
        });
    }

    /// Fills `data` from the external32 at `src`.
    ///
    /// # Safety
    /// `data` must have been made with this type and be writable, and `src` hold all its instances.
    pub unsafe fn unpack_external32(&self, data: &Buffer, mut src: *const u8) {
        self.for_each_stretch_of(data, |basic, bytes| {
            // SAFETY: the stretch lies within `data`, and `src` holds it.
            src = unsafe { basic.unpack_external32(data, bytes, src) };
        });
    }

    fn for_each_stretch_of(&self, data: &Buffer, mut visit: impl FnMut(Predefined, Range<usize>)) {
        let mut offset = 0;
        self.for_each_stretch(data.len(), |basic, len| {
            visit(basic, offset..offset + len);
            offset += len;
        });
    }
}

impl Predefined {
    /// Writes these `bytes` of the packed form of `data` to `dst` in external32, and returns their end there.
    ///
    /// # Safety
    /// The bytes must be whole elements of this type, which is no pair, and `dst` be writable for them.
    pub unsafe fn pack_external32(self, data: &Buffer, bytes: Range<usize>, mut dst: *mut u8) -> *mut u8 {
        let (format, mut stage) = (Format::of(self), MaybeUninit::<[u8; STAGE]>::uninit());
        let stage = stage.as_mut_ptr().cast();
        for offset in bytes.clone().step_by(STAGE) {
            let len = STAGE.min(bytes.end - offset);
            // SAFETY: the piece lies within `data` and fits the stage; `dst` has room for each value.
            unsafe {
                data.pack(offset, stage, len);
                for at in (0..len).step_by(format.size) {
                    format.encode(stage.add(at), dst);
                    dst = dst.add(format.external);
                }
            }
        }
        dst
    }

    /// The inverse of [`pack_external32`](Self::pack_external32).
    ///
    /// # Safety
    /// The bytes must be whole elements of this type, which is no pair, and be writable. `src` must hold them.
    pub unsafe fn unpack_external32(
        self,
        data: &Buffer,
        bytes: Range<usize>,
        mut src: *const u8,
    ) -> *const u8 {
        let (format, mut stage) = (Format::of(self), MaybeUninit::<[u8; STAGE]>::uninit());
        let stage = stage.as_mut_ptr().cast::<u8>();
        for offset in bytes.clone().step_by(STAGE) {
            let len = STAGE.min(bytes.end - offset);
            // SAFETY: the piece lies within `data` and fits the stage; `src` holds each value.
            unsafe {
                for at in (0..len).step_by(format.size) {
                    format.decode(src, stage.add(at));
                    src = src.add(format.external);
                }
                data.unpack(offset, stage, len);
            }
        }
        src
    }
}

/// How one number is converted. Complex values are two numbers.
#[derive(Clone, Copy)]
struct Format {
    number: Number,
    size: usize,
    external: usize,
}

impl Format {
    fn of(basic: Predefined) -> Self {
        let halves = if basic.class() == Class::Complex { 2 } else { 1 };
        Self { number: basic.number(), size: basic.size() / halves, external: basic.external_size() / halves }
    }

    #[inline(always)]
    unsafe fn encode(self, native: *const u8, external: *mut u8) {
        // SAFETY: the caller vouches for one number at each pointer.
        unsafe {
            if self.number == Number::F80 {
                let quad: Quad = F80(native.cast::<u128>().read_unaligned()).soft().convert(&mut false).value;
                external.cast::<u128>().write_unaligned(quad.to_bits().to_be());
            } else {
                reverse(native, external, self.external);
            }
        }
    }

    #[inline(always)]
    unsafe fn decode(self, external: *const u8, native: *mut u8) {
        // SAFETY: the caller vouches for one number at each pointer.
        unsafe {
            if self.number == Number::F80 {
                let quad = Quad::from_bits(u128::from_be(external.cast::<u128>().read_unaligned()));
                let extended: X87DoubleExtended = quad.convert(&mut false).value;
                return native.cast::<u128>().write_unaligned(extended.to_bits());
            }
            reverse(external, native, self.external);
            if self.size > self.external {
                let negative = self.number == Number::I64 && external.cast::<i8>().read() < 0;
                native
                    .add(self.external)
                    .write_bytes(if negative { 0xff } else { 0 }, self.size - self.external);
            }
        }
    }
}

/// Copies `len` bytes, last first.
#[inline(always)]
unsafe fn reverse(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the caller vouches for `len` bytes at each pointer.
    unsafe {
        match len {
            4 => dst.cast::<u32>().write_unaligned(src.cast::<u32>().read_unaligned().swap_bytes()),
            8 => dst.cast::<u64>().write_unaligned(src.cast::<u64>().read_unaligned().swap_bytes()),
            _ => (0..len).for_each(|i| dst.add(i).write(src.add(len - 1 - i).read())),
        }
    }
}
