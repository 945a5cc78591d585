//! A rank's standard output, which a launcher turns into a pipe.

use std::os::unix::fs::FileTypeExt;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> usize;
}

/// Makes `printf` pass on each line, as on a terminal. C would hold lines back until the program ends, and
/// lose them if it crashes or hangs.
pub(super) fn write_by_lines() {
    let kind = std::fs::metadata("/proc/self/fd/1").map(|file| file.file_type());
    // SAFETY: `stdout` is the C library's stream, and no buffer is handed to it.
    unsafe {
        let is_unbuffered = __fbufsize(stdout) == 1;
        if kind.is_ok_and(|kind| kind.is_fifo() || kind.is_socket()) && !is_unbuffered {
            libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0);
            libc::fflush(stdout);
        }
    }
}
