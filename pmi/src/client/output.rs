//! A rank's standard output, which a launcher turns into a pipe.

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> usize;
}

/// Makes `printf` pass on each line, as on a terminal. C would hold lines back until the program ends, and
/// lose them if it crashes or hangs.
pub(super) fn write_by_lines() {
    // SAFETY: `stdout` is the C library's stream, and no buffer is handed to it.
    unsafe {
        let is_unbuffered = __fbufsize(stdout) == 1;
        if matches!(super::file_kind(1), Some(libc::S_IFIFO | libc::S_IFSOCK)) && !is_unbuffered {
            libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0);
            libc::fflush(stdout);
        }
    }
}
