//! A real file, beside plain byte arrays of what it should hold.

use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use halyard_io::{Creation, Direction, FileSystem, Options, Outcome, Storage};

use crate::part::{Part, first_difference, noise};

/// A stretch of the file that a test uses.
struct Window {
    start: u64,
    bytes: Vec<u8>,
}

pub struct TestFile {
    pub storage: Storage,
    pub size: u64,
    file: File,
    windows: Vec<Window>,
}

impl TestFile {
    /// One with no name, on the disk of the build, that is treated as if it lay on `file_system`.
    pub fn on_disk(file_system: FileSystem) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!("io-{}-{}", std::process::id(), COUNT.fetch_add(1, Relaxed));
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let file = File::options().read(true).write(true).create_new(true).open(&path).unwrap();
        std::fs::remove_file(path).unwrap();
        Self::of(file, file_system)
    }

    /// One that reaches the largest offset, and that can be [sealed](Self::forbid_growth).
    pub fn in_memory(file_system: FileSystem) -> Self {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"io".as_ptr(), libc::MFD_ALLOW_SEALING) };
        assert!(descriptor >= 0);
        // SAFETY: the descriptor is new.
        Self::of(unsafe { File::from_raw_fd(descriptor) }, file_system)
    }

    fn of(file: File, file_system: FileSystem) -> Self {
        let options = Options { reads: true, writes: true, creation: Creation::Never, spans_hosts: false };
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let mut storage = Storage::open(path.as_ref(), options).unwrap();
        // A seed means the same case on every disk.
        (storage.geometry.file_system, storage.geometry.block) = (file_system, 4096);
        Self { storage, size: 0, file, windows: Vec::new() }
    }

    /// Watches these `offsets`, and fills those below `end` with even bytes.
    pub fn with(mut self, offsets: Range<u64>, end: u64) -> Self {
        let filled = offsets.start..end.min(offsets.end);
        let mut bytes: Vec<_> = filled.clone().map(|offset| noise(offset, !0) & !1).collect();
        self.file.write_all_at(&bytes, offsets.start).unwrap();
        self.size = self.size.max(if filled.is_empty() { 0 } else { filled.end });
        bytes.resize((offsets.end - offsets.start) as usize, 0);
        self.windows.push(Window { start: offsets.start, bytes });
        self
    }

    /// From now on a write past the end fails with `EPERM`.
    pub fn forbid_growth(&self) {
        // SAFETY: the call takes no pointer.
        assert_eq!(unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_GROW) }, 0);
    }

    /// Makes `part` on the arrays. It must have moved all that it could, and no more.
    pub fn replay(&mut self, part: &Part, outcome: &Outcome) {
        assert!(outcome.error.is_none(), "{outcome:?}");
        if part.direction == Direction::Write {
            assert_eq!(outcome.len, part.offsets.len());
            return self.record(part, outcome.len);
        }
        let present = part.offsets.iter().take_while(|&&offset| offset < self.size);
        let data: Vec<_> = present.map(|&offset| *byte_at(&mut self.windows, offset)).collect();
        assert_eq!(outcome.len, data.len(), "of {} bytes", part.offsets.len());
        part.assert_holds(&data);
    }

    /// Puts the first `len` bytes of a write into the arrays.
    pub fn record(&mut self, part: &Part, len: usize) {
        part.assert_holds(&part.data);
        part.offsets[..len].iter().zip(&part.data).for_each(|(&offset, &byte)| self.put(offset, byte));
    }

    /// Likewise whichever bytes of a write that failed have reached the file.
    pub fn tolerate(&mut self, part: &Part) {
        let mut found = self.read_windows();
        for (&offset, &byte) in part.offsets.iter().zip(&part.data) {
            if *byte_at(&mut found, offset) == byte {
                self.put(offset, byte);
            }
        }
    }

    pub fn assert_matches(&self) {
        assert_eq!(self.storage.size().unwrap(), self.size, "the file's size");
        for (expected, found) in self.windows.iter().zip(self.read_windows()) {
            let wrong = first_difference(&expected.bytes, &found.bytes);
            assert_eq!(wrong.map(|index| found.start + index as u64), None, "the first wrong offset");
        }
    }

    fn put(&mut self, offset: u64, byte: u8) {
        *byte_at(&mut self.windows, offset) = byte;
        self.size = self.size.max(offset + 1);
    }

    fn read_windows(&self) -> Vec<Window> {
        let size = self.file.metadata().unwrap().len();
        let read = |&Window { start, ref bytes }| {
            let (present, mut bytes) =
                (size.saturating_sub(start).min(bytes.len() as u64), vec![0; bytes.len()]);
            self.file.read_exact_at(&mut bytes[..present as usize], start).unwrap();
            Window { start, bytes }
        };
        self.windows.iter().map(read).collect()
    }
}

fn byte_at(windows: &mut [Window], offset: u64) -> &mut u8 {
    let found = windows.iter_mut().find_map(|it| it.bytes.get_mut(offset.checked_sub(it.start)? as usize));
    found.expect("the test watches the offsets that it uses")
}
