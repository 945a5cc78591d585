//! C strings. They need not be UTF-8: other bytes travel as characters of the last private-use plane.

use std::ffi::{CStr, c_char, c_int};

use halyard_runtime::{Result, ensure};

use super::{IntOut, Param, null};

/// The character that stands for the byte 0. Only the bytes from 0x80 can need one.
const ESCAPES: u32 = 0x10_ff00;

/// The text whose [`c_bytes`] are `bytes`.
pub fn from_c_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(ESCAPES + u32::from(byte))));
    }
    text
}

/// The bytes that C sees of `text`.
pub fn c_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character).checked_sub(ESCAPES) {
            Some(byte @ 0x80..) => bytes.push(byte as u8),
            _ => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

impl<A> Param<A, *const c_char> for String {
    unsafe fn read(pointer: *const c_char, name: &'static str) -> Result<Self> {
        if pointer.is_null() {
            return Err(null(name));
        }
        // SAFETY: the caller vouches for a terminated string.
        Ok(from_c_bytes(unsafe { CStr::from_ptr(pointer) }.to_bytes()))
    }
}

/// Room for a string that the call writes.
#[derive(Clone, Copy)]
pub struct TextOut(*mut u8, &'static str);

impl TextOut {
    /// Stores as much of `text` as fits in `room` bytes with its terminator, and returns that length.
    pub fn set(self, text: &str, room: c_int) -> Result<usize> {
        let Ok(most) = usize::try_from(i64::from(room) - 1) else { return Ok(0) };
        if self.0.is_null() {
            return Err(null(self.1));
        }
        let text = c_bytes(text);
        let len = text.len().min(most);
        // SAFETY: `Param::read` was promised the room that the standard says, and `len` is less.
        unsafe {
            self.0.copy_from_nonoverlapping(text.as_ptr(), len);
            self.0.add(len).write(0);
        }
        Ok(len)
    }

    /// Stores what fits in `room`, and replaces that with the room that all of `text` needs.
    pub fn set_and_measure(self, text: &str, room: IntOut) -> Result {
        let given = room.get();
        ensure!(given >= 0, Arg, "the length of {} is {given}, and must not be negative", self.1);
        self.set(text, given as c_int)?;
        room.set(c_bytes(text).len() + 1)
    }
}

impl<A> Param<A, *mut c_char> for TextOut {
    unsafe fn read(pointer: *mut c_char, name: &'static str) -> Result<Self> {
        Ok(Self(pointer.cast(), name))
    }
}
