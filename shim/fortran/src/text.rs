//! Strings. Fortran pads them with blanks, and passes their lengths after the other arguments.

use std::ffi::c_char;
use std::ptr::null_mut;

use crate::{Ref, elements};

/// A string's length. Compilers pass an `int` or a `size_t`, and either starts with this.
pub type Length = u32;

/// A terminated copy of a string, without the blanks at its end and, unless it `is_indented`, at its start.
pub unsafe fn to_c(text: Ref, len: Length, is_indented: bool) -> Vec<u8> {
    // SAFETY: the crate's contract.
    let text: &[u8] = unsafe { elements(text, len.into()) };
    let end = text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
    let start = text[..end].iter().take_while(|&&byte| byte == b' ' && !is_indented).count();
    [&text[start..end], b"\0"].concat()
}

/// Room for a string that the call may write.
pub struct Room(Vec<u8>);

impl Room {
    /// For at most `most` characters.
    pub fn new(most: i64) -> Self {
        Self(vec![b' '; usize::try_from(most).unwrap_or(0) + 1])
    }

    /// What C is given.
    pub fn for_c(&mut self) -> Ref {
        self.0.as_mut_ptr().cast()
    }

    /// Gives the program as much as fits, if the call wrote a string.
    pub unsafe fn write_back(&self, text: Ref, len: Length) {
        let Some(end) = self.0.iter().position(|&byte| byte == 0) else { return };
        // SAFETY: the crate's contract.
        let text = unsafe { elements::<u8>(text, len.into()) };
        let (written, padding) = text.split_at_mut(end.min(text.len()));
        written.copy_from_slice(&self.0[..written.len()]);
        padding.fill(b' ');
    }
}

/// An array of C strings, or of such arrays, with a null pointer at its end.
pub struct List<T> {
    /// What the pointers point at.
    _items: Vec<T>,
    pointers: Vec<*mut c_char>,
}

impl<T> List<T> {
    fn new(items: impl Iterator<Item = T>, for_c: fn(&mut T) -> Ref) -> Self {
        let mut items: Vec<_> = items.collect();
        let pointers = items.iter_mut().map(|item| for_c(item).cast()).chain([null_mut()]).collect();
        Self { _items: items, pointers }
    }

    /// What C is given.
    pub fn for_c(&mut self) -> Ref {
        self.pointers.as_mut_ptr().cast()
    }
}

/// The strings of an array, `step` apart. It is for the caller to stop.
unsafe fn strings(array: Ref, len: Length, step: usize) -> impl Iterator<Item = Vec<u8>> {
    // SAFETY: the crate's contract.
    (0..).step_by(step).map(move |index| unsafe { to_c(array.byte_add(index * len as usize), len, false) })
}

fn string_list(strings: impl Iterator<Item = Vec<u8>>) -> List<Vec<u8>> {
    List::new(strings, |string| string.as_mut_ptr().cast())
}

/// The first `count` strings of an array, blank or not.
pub unsafe fn counted(array: Ref, len: Length, count: i64) -> List<Vec<u8>> {
    // SAFETY: the crate's contract.
    string_list(unsafe { strings(array, len, 1) }.take(count.max(0) as usize))
}

/// The strings, `step` apart, before the first blank one. None if `array` is null.
pub unsafe fn until_blank(array: Ref, len: Length, step: usize) -> List<Vec<u8>> {
    // SAFETY: the crate's contract.
    let strings = (!array.is_null()).then(|| unsafe { strings(array, len, step) });
    string_list(strings.into_iter().flatten().take_while(|string| string != b"\0"))
}

/// For each of the `count` rows of `array(count, *)`, its strings before the first blank one.
pub unsafe fn rows(array: Ref, len: Length, count: i64) -> List<List<Vec<u8>>> {
    let count = count.max(0) as usize;
    let row = |row| if array.is_null() { array } else { array.wrapping_byte_add(row * len as usize) };
    // SAFETY: the crate's contract.
    List::new((0..count).map(|index| unsafe { until_blank(row(index), len, count) }), List::for_c)
}
