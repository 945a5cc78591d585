//! User memory seen as a stream of packed bytes.

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use crate::bytes::{copy_bytes, move_bytes};
use crate::datatype::packed_len;
use crate::plan::{Count, Pack, Runs, Unpack, Visitor};
use crate::type_map::TypeMap;
use crate::{Datatype, Error};

/// Bytes staged at a time between two layouts: little enough to stay in the first-level cache.
pub(crate) const STAGE: usize = 4096;

/// Memory that a transfer reads or writes, addressed by position in its packed form.
///
/// It keeps no cursor, so pieces may be packed and unpacked in any order, cut at any byte.
#[derive(Clone, Debug)]
pub struct Buffer {
    base: *mut u8,
    len: usize,
    /// The type of the instances at `base`, or `None` if the data is `len` bytes in a row.
    layout: Option<Arc<TypeMap>>,
}

// SAFETY: a buffer is an address; whoever made it vouched for the memory, on any thread.
unsafe impl Send for Buffer {}
// SAFETY: as above, and it has no interior state.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// A buffer of no bytes.
    #[inline]
    pub const fn empty() -> Self {
        Self { base: ptr::dangling_mut(), len: 0, layout: None }
    }

    /// `len` bytes in a row.
    ///
    /// # Safety
    /// The bytes must stay valid for whatever is done through the buffer and its clones.
    #[inline]
    pub const unsafe fn bytes(ptr: *mut u8, len: usize) -> Self {
        Self { base: ptr, len, layout: None }
    }

    /// `count` instances of `datatype` with their origin at `base`, which is null for `MPI_BOTTOM`.
    ///
    /// # Safety
    /// The bytes that the type map names must stay valid for whatever is done through the buffer
    /// and its clones. Those between them are never touched.
    #[inline(always)]
    pub unsafe fn typed(base: *mut u8, count: usize, datatype: &Datatype) -> Result<Self, Error> {
        match datatype.dense_predefined_size() {
            Some(size) => Ok(Self { base, len: packed_len(size, count)?, layout: None }),
            None => Self::mapped(base, count, datatype.shared_map()),
        }
    }

    fn mapped(base: *mut u8, count: usize, map: &Arc<TypeMap>) -> Result<Self, Error> {
        let len = packed_len(map.size(), count)?;
        Ok(match map.plan.as_run() {
            _ if len == 0 => Self { base, len, layout: None },
            Some(offset) if count == 1 || map.extent() == map.size() as isize => {
                Self { base: base.wrapping_offset(offset), len, layout: None }
            }
            _ => {
                map.bounds.repeated(0, count, map.extent())?;
                Self { base, len, layout: Some(Arc::clone(map)) }
            }
        })
    }

    /// The length of the packed form in bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds no data.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first byte, if the memory is already in packed form.
    #[inline]
    pub fn as_contiguous(&self) -> Option<*mut u8> {
        self.layout.is_none().then_some(self.base)
    }

    /// Copies bytes `offset..offset + len` of the packed form to `dst`.
    ///
    /// # Safety
    /// The range must lie within [`len`](Self::len). `dst` must be writable for `len` bytes that
    /// are not part of the buffer.
    #[inline(always)]
    pub unsafe fn pack(&self, offset: usize, dst: *mut u8, len: usize) {
        debug_assert!(offset + len <= self.len);
        // SAFETY: the caller vouches for `dst` and the range, and the buffer's maker for the rest.
        unsafe {
            match &self.layout {
                None => copy_bytes(self.base.wrapping_add(offset), dst, len),
                Some(map) => self.gather(map, offset, dst, len),
            }
        }
    }

    /// Copies `src` to bytes `offset..offset + len` of the packed form.
    ///
    /// # Safety
    /// The range must lie within [`len`](Self::len) and the buffer be writable. `src` must be
    /// readable for `len` bytes that are not part of the buffer.
    #[inline(always)]
    pub unsafe fn unpack(&self, offset: usize, src: *const u8, len: usize) {
        debug_assert!(offset + len <= self.len);
        // SAFETY: the caller vouches for `src` and the range, and the buffer's maker for the rest.
        unsafe {
            match &self.layout {
                None => copy_bytes(src, self.base.wrapping_add(offset), len),
                Some(map) => self.scatter(map, offset, src, len),
            }
        }
    }

    /// Copies the first `len` packed bytes of `src` here, with no temporary of their size.
    ///
    /// # Safety
    /// Both buffers must hold `len` bytes and this one be writable. They may overlap only if both
    /// are contiguous.
    #[inline]
    pub unsafe fn copy_from(&self, src: &Self, len: usize) {
        debug_assert!(len <= self.len && len <= src.len);
        // SAFETY: the caller vouches for both buffers and the length.
        unsafe {
            match (&self.layout, &src.layout) {
                (None, None) => move_bytes(src.base, self.base, len),
                (None, Some(map)) => src.gather(map, 0, self.base, len),
                (Some(map), None) => self.scatter(map, 0, src.base, len),
                (Some(_), Some(_)) => self.copy_staged(src, len),
            }
        }
    }

    /// Calls `visit` with the address and length of each run of memory that holds bytes
    /// `offset..offset + len` of the packed form, in order.
    ///
    /// # Panics
    /// If the range does not lie within [`len`](Self::len).
    pub fn for_each_run(&self, offset: usize, len: usize, mut visit: impl FnMut(*mut u8, usize)) {
        assert!(offset <= self.len && len <= self.len - offset, "the range is outside the buffer");
        match &self.layout {
            None if len == 0 => {}
            None => visit(self.base.wrapping_add(offset), len),
            Some(map) => self.walk(map, offset, len, &mut Runs(&mut visit)),
        }
    }

    /// How many runs [`for_each_run`](Self::for_each_run) would visit. Evenly spaced ones are counted at once.
    pub fn count_runs(&self, offset: usize, len: usize) -> usize {
        let Some(map) = &self.layout else { return len.min(1) };
        let mut count = Count(0);
        self.walk(map, offset, len, &mut count);
        count.0
    }

    /// The same layout, `distance` bytes further on.
    ///
    /// # Safety
    /// As for [`typed`](Self::typed), at the new place.
    pub unsafe fn shifted(&self, distance: isize) -> Self {
        Self {
            base: std::ptr::with_exposed_provenance_mut(self.base.addr().wrapping_add_signed(distance)),
            ..self.clone()
        }
    }

    #[inline(never)]
    unsafe fn gather(&self, map: &TypeMap, offset: usize, dst: *mut u8, len: usize) {
        // SAFETY: as for `pack`.
        self.walk(map, offset, len, &mut unsafe { Pack::new(dst) });
    }

    #[inline(never)]
    unsafe fn scatter(&self, map: &TypeMap, offset: usize, src: *const u8, len: usize) {
        // SAFETY: as for `unpack`, which only reads `src`.
        self.walk(map, offset, len, &mut unsafe { Unpack::new(src.cast_mut()) });
    }

    #[inline(never)]
    unsafe fn copy_staged(&self, src: &Self, len: usize) {
        let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
        for offset in (0..len).step_by(STAGE) {
            let piece = STAGE.min(len - offset);
            // SAFETY: the piece fits the stage and lies within both buffers.
            unsafe {
                src.pack(offset, stage.as_mut_ptr().cast(), piece);
                self.unpack(offset, stage.as_ptr().cast(), piece);
            }
        }
    }

    fn walk(&self, map: &TypeMap, offset: usize, len: usize, visitor: &mut impl Visitor) {
        map.plan.walk_copies(self.base, map.extent(), offset, len, visitor);
    }
}
