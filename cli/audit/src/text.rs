//! Strings and the environment, without the C library.

use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize};

use halyard_names::same;

/// The longest path, with its 0.
pub const CAPACITY: usize = 4096;

/// A C string for a `static`, since clearing one on the stack would call `memset`. What does not fit is cut.
pub struct Text {
    bytes: [AtomicU8; CAPACITY],
    len: AtomicUsize,
}

impl Text {
    pub const fn new() -> Text {
        Text { bytes: [const { AtomicU8::new(0) }; CAPACITY], len: AtomicUsize::new(0) }
    }

    /// Replaces the contents with `parts`, one after the other.
    pub fn set(&self, parts: &[&[u8]]) -> &Text {
        self.cut(0);
        parts.iter().for_each(|part| part.iter().for_each(|&byte| self.push(byte)));
        self
    }

    /// Adds `number` in decimal.
    pub fn add_number(&self, number: usize) -> &Text {
        if number >= 10 {
            self.add_number(number / 10);
        }
        self.push(b'0' + (number % 10) as u8);
        self
    }

    /// Lets `write` put up to [`CAPACITY`] bytes at an address, and say how many they were.
    pub fn fill(&self, write: impl FnOnce(*mut u8) -> Option<usize>) -> Option<&Text> {
        self.cut(write(self.bytes.as_ptr().cast_mut().cast())?.min(CAPACITY - 1));
        Some(self)
    }

    /// The contents, which hold until the next change.
    pub fn get(&self) -> &CStr {
        // SAFETY: `cut` ends the contents with a 0, and only the holder of the loader's lock changes them.
        unsafe { c_string(self.bytes.as_ptr().cast()) }
    }

    fn push(&self, byte: u8) {
        let len = self.len.load(Relaxed);
        if let Some([place, _, ..]) = self.bytes.get(len..) {
            place.store(byte, Relaxed);
            self.cut(len + 1);
        }
    }

    fn cut(&self, len: usize) {
        if let Some(end) = self.bytes.get(len) {
            end.store(0, Relaxed);
            self.len.store(len, Relaxed);
        }
    }
}

/// The variables that the process started with.
#[derive(Clone, Copy)]
pub struct Environment(*mut *const c_char);

impl Environment {
    /// # Safety
    /// `start` is a writable list of C strings that a null pointer ends, and all of it is there for good.
    pub unsafe fn new(start: *mut *const c_char) -> Environment {
        Environment(start)
    }

    /// Each `NAME=VALUE`.
    pub fn entries(self) -> impl Iterator<Item = &'static CStr> + Clone {
        // SAFETY: the promise to `new`; nothing past the null pointer is read.
        let entry =
            move |index| unsafe { (!(*self.0.add(index)).is_null()).then(|| c_string(*self.0.add(index))) };
        (0..usize::MAX).map_while(entry)
    }

    /// Puts `new` in the place of each entry that begins with `prefix`.
    pub fn replace(self, prefix: &[u8], new: &'static CStr) {
        for (index, _) in self.entries().enumerate().filter(|(_, it)| after(it.to_bytes(), prefix).is_some())
        {
            // SAFETY: the list is writable, and has an entry there.
            unsafe { *self.0.add(index) = new.as_ptr() };
        }
    }
}

/// A place in a `static` for an [`Environment`].
pub struct KeptEnvironment(AtomicPtr<*const c_char>);

impl KeptEnvironment {
    pub const fn new() -> KeptEnvironment {
        KeptEnvironment(AtomicPtr::new(core::ptr::null_mut()))
    }

    pub fn set(&self, environment: Option<Environment>) {
        self.0.store(environment.map_or(core::ptr::null_mut(), |it| it.0), Relaxed);
    }

    pub fn get(&self) -> Option<Environment> {
        Some(Environment(self.0.load(Relaxed))).filter(|it| !it.0.is_null())
    }
}

/// `strip_prefix`, which would call `memcmp`.
pub fn after<'a>(text: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    same(start, prefix).then_some(rest)
}

/// The entries of a list such as `LD_AUDIT`'s.
pub fn entries_of(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b':')
}

/// A number in decimal, or in hexadecimal after `0x`.
pub fn number(text: &[u8]) -> Option<usize> {
    let (digits, radix) = after(text, b"0x").map_or((text, 10), |digits| (digits, 16));
    digits.iter().try_fold(0usize, |sum, &digit| {
        let digit = char::from(digit).to_digit(16).filter(|&digit| digit < radix)?;
        sum.checked_mul(radix as usize)?.checked_add(digit as usize)
    })
}

/// `CStr::from_ptr`, which would call `strlen`.
///
/// # Safety
/// `start` is a C string that outlives the result.
pub unsafe fn c_string<'a>(start: *const c_char) -> &'a CStr {
    let mut len = 0;
    // SAFETY: each byte up to the first 0 is the string's.
    unsafe {
        while start.add(len).read_volatile() != 0 {
            len += 1;
        }
        CStr::from_bytes_with_nul_unchecked(core::slice::from_raw_parts(start.cast(), len + 1))
    }
}
