//! System calls, without the C library. On a processor that is not listed here, each of them fails.

use core::ffi::{CStr, c_char, c_long};
use core::mem::MaybeUninit;

use crate::text::{CAPACITY, Text};

/// The call's result, unless it failed.
///
/// # Safety
/// The arguments are what that call expects.
unsafe fn call(number: c_long, arguments: [usize; 6]) -> Option<usize> {
    let [a, b, c, d, e, f] = arguments;
    let result: isize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise, and the kernel's convention.
    unsafe {
        core::arch::asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the caller's promise, and the kernel's convention.
    unsafe {
        core::arch::asm!("svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b, in("x2") c,
            in("x3") d, in("x4") e, in("x5") f, options(nostack));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    {
        (_, result) = ((number, a, b, c, d, e, f), -1);
    }
    usize::try_from(result).ok()
}

const HERE: usize = libc::AT_FDCWD as usize;

/// A file that is open for reading.
pub struct File(usize);

impl File {
    pub fn open(path: &CStr) -> Option<File> {
        let flags = (libc::O_RDONLY | libc::O_CLOEXEC) as usize;
        // SAFETY: reads a C string.
        unsafe { call(libc::SYS_openat, [HERE, path.as_ptr() as usize, flags, 0, 0, 0]) }.map(File)
    }

    /// Reads from `offset` on, and returns how many bytes came.
    pub fn read<T>(&self, into: &mut [MaybeUninit<T>], offset: usize) -> Option<usize> {
        // SAFETY: writes within `into`.
        unsafe {
            call(libc::SYS_pread64, [self.0, into.as_mut_ptr() as usize, size_of_val(into), offset, 0, 0])
        }
    }

    /// Its path with no links in it, which holds until the next is asked for.
    pub fn real_path(&self) -> Option<&'static CStr> {
        static LINK: Text = Text::new();
        read_link(LINK.set(&[b"/proc/self/fd/"]).add_number(self.0).get())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's alone.
        unsafe { call(libc::SYS_close, [self.0, 0, 0, 0, 0, 0]) };
    }
}

/// Where `link` leads, which holds until the next is asked for.
pub fn read_link(link: &CStr) -> Option<&'static CStr> {
    static TARGET: Text = Text::new();
    // SAFETY: reads a C string, and writes no more than `fill` allows.
    let read = |to| unsafe {
        call(libc::SYS_readlinkat, [HERE, link.as_ptr() as usize, to as usize, CAPACITY, 0, 0])
    };
    TARGET.fill(read).map(Text::get)
}

/// Room for `len` values, which is never freed.
pub fn allocate<T>(len: usize) -> Option<&'static mut [MaybeUninit<T>]> {
    let access = (libc::PROT_READ | libc::PROT_WRITE) as usize;
    let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE) as usize;
    // SAFETY: the mapping is new, aligned to a page, and of that size.
    unsafe {
        let start =
            call(libc::SYS_mmap, [0, len.checked_mul(size_of::<T>())?, access, flags, usize::MAX, 0])?;
        Some(core::slice::from_raw_parts_mut(start as *mut MaybeUninit<T>, len))
    }
}

/// Replaces this process, or returns if it cannot.
pub fn execute<'a>(
    program: &CStr,
    arguments: impl Iterator<Item = &'a CStr> + Clone,
    variables: impl Iterator<Item = &'a CStr> + Clone,
) -> Option<usize> {
    let (arguments, variables) = (list(arguments)?, list(variables)?);
    // SAFETY: reads a C string and two lists of them.
    unsafe {
        call(libc::SYS_execve, [program.as_ptr() as usize, arguments as usize, variables as usize, 0, 0, 0])
    }
}

/// Pointers to `strings`, and a null pointer.
fn list<'a>(strings: impl Iterator<Item = &'a CStr> + Clone) -> Option<*const *const c_char> {
    // New memory is zeroed, so the last place is null already.
    let places = allocate(strings.clone().count() + 1)?;
    places.iter_mut().zip(strings).for_each(|(place, string)| _ = place.write(string.as_ptr()));
    Some(places.as_ptr().cast())
}

/// Writes these words to standard error.
pub fn say(words: &[&[u8]]) {
    static MESSAGE: Text = Text::new();
    let message = MESSAGE.set(words).get().to_bytes();
    // SAFETY: reads `message` alone.
    unsafe { call(libc::SYS_write, [2, message.as_ptr() as usize, message.len(), 0, 0, 0]) };
}

/// Says them, and ends the process with status 1.
pub fn stop(words: &[&[u8]]) {
    say(words);
    // SAFETY: it touches no memory.
    unsafe { call(libc::SYS_exit_group, [1, 0, 0, 0, 0, 0]) };
}
