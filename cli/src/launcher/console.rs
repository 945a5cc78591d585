//! The launcher's own output. A thread does the writing, so that a slow reader delays no signal and no
//! report of a failure.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::lines::{LAUNCHER, Lines, Source};
use crate::link::{ProcessId, Stream};
use crate::os::Poll;

/// With this much output unwritten, the launcher stops acknowledging it, which makes the helpers pause.
const MAX_BACKLOG: usize = 1 << 20;

pub struct Console {
    /// Output and error, or only one if they are the same file.
    files: Vec<Destination>,
    shared: Arc<Shared>,
    /// Readable when the backlog has shrunk or writing has failed.
    wakeups: PipeReader,
}

struct Destination {
    lines: Lines,
    is_terminal: bool,
    queue: mpsc::Sender<Vec<u8>>,
    writer: JoinHandle<()>,
}

struct Shared {
    backlog: AtomicUsize,
    error: OnceLock<io::Error>,
    waker: PipeWriter,
}

impl Console {
    pub fn open() -> io::Result<Console> {
        let (wakeups, waker) = io::pipe()?;
        let shared = Arc::new(Shared { backlog: AtomicUsize::new(0), error: OnceLock::new(), waker });
        let mut files = vec![
            File::from(io::stdout().as_fd().try_clone_to_owned()?),
            io::stderr().as_fd().try_clone_to_owned()?.into(),
        ];
        files.dedup_by_key(|file| file.metadata().ok().map(|file| (file.dev(), file.ino())));
        let files = files
            .into_iter()
            .map(|file| Destination::open(file, shared.clone()))
            .collect::<io::Result<_>>()?;
        Ok(Console { files, shared, wakeups })
    }

    fn destination(&mut self, stream: Stream) -> &mut Destination {
        let index = (stream as usize).min(self.files.len() - 1);
        &mut self.files[index]
    }

    pub fn print(&mut self, process: ProcessId, stream: Stream, tag: &str, bytes: &[u8]) {
        let destination = self.destination(stream);
        // Only the first process has any input to prompt for, but on a terminal anyone may show progress.
        let may_prompt = process.index == 0 || destination.is_terminal;
        destination.lines.push(source(process, stream), tag, bytes, may_prompt, Instant::now());
    }

    pub fn end(&mut self, process: ProcessId) {
        for stream in [Stream::Output, Stream::Error] {
            self.destination(stream).lines.end(source(process, stream));
        }
    }

    /// Prints a message of the launcher's own, which may have many lines.
    pub fn say(&mut self, message: &str) {
        self.flush();
        let text = format!("mpiexec: {message}\n");
        self.destination(Stream::Error).lines.push(LAUNCHER, "", text.as_bytes(), false, Instant::now());
        self.flush();
    }

    fn flush(&mut self) {
        for destination in &mut self.files {
            let bytes = destination.lines.take(Instant::now());
            if !bytes.is_empty() {
                self.shared.backlog.fetch_add(bytes.len(), Ordering::SeqCst);
                let _ = destination.queue.send(bytes);
            }
        }
    }

    pub fn has_room(&self) -> bool {
        self.shared.backlog.load(Ordering::SeqCst) < MAX_BACKLOG
    }

    /// Passes on what is ready, and says what to wait for. Call [`Console::wake`] on `token`.
    pub fn watch<T>(&mut self, poll: &mut Poll<T>, token: T) {
        self.flush();
        poll.readable(&self.wakeups, token);
        self.files.iter().for_each(|destination| poll.until(destination.lines.deadline()));
    }

    /// Returns the [error](Console::error).
    pub fn wake(&mut self) -> Option<&io::Error> {
        let _ = self.wakeups.read(&mut [0; 64]);
        self.error()
    }

    /// What stopped the writing, if anything.
    pub fn error(&self) -> Option<&io::Error> {
        self.shared.error.get()
    }

    /// Writes everything that is left, unless the reader is still not taking it at `deadline`.
    pub fn close(&mut self, deadline: Option<Instant>) -> Option<&io::Error> {
        self.files.iter_mut().for_each(|destination| destination.lines.end_all());
        self.flush();
        let writers: Vec<_> = self.files.drain(..).map(|destination| destination.writer).collect();
        for writer in writers {
            while !writer.is_finished() && deadline.is_some_and(|deadline| Instant::now() < deadline) {
                std::thread::sleep(Duration::from_millis(1));
            }
            if deadline.is_none() || writer.is_finished() {
                let _ = writer.join();
            }
        }
        self.error()
    }
}

fn source(process: ProcessId, stream: Stream) -> Source {
    Source::from(process.index) * 2 + stream as Source
}

impl Destination {
    fn open(mut file: File, shared: Arc<Shared>) -> io::Result<Destination> {
        let is_terminal = file.is_terminal();
        let (queue, chunks) = mpsc::channel::<Vec<u8>>();
        let writer = std::thread::Builder::new().spawn(move || {
            for chunk in chunks {
                let has_just_failed =
                    write_all(&mut file, &chunk).is_err_and(|error| shared.error.set(error).is_ok());
                let backlog = shared.backlog.fetch_sub(chunk.len(), Ordering::SeqCst);
                if has_just_failed || (backlog >= MAX_BACKLOG && backlog - chunk.len() < MAX_BACKLOG) {
                    let _ = (&shared.waker).write(&[0]);
                }
            }
        })?;
        // Someone is watching a terminal, whereas a file is read later and should have whole lines.
        let patience = Duration::from_millis(if is_terminal { 500 } else { 10_000 });
        Ok(Destination { lines: Lines::new(patience), is_terminal, queue, writer })
    }
}

/// Copes with a file that another process, such as ssh, has made non-blocking.
fn write_all(file: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(len) => bytes = &bytes[len..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                let mut poll = Poll::new();
                poll.writable(file, ());
                poll.wait();
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
