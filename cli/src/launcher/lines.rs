//! Merging the output of many ranks so that no line is cut by another. No I/O.
//!
//! Whole lines pass at once. An unfinished line waits for its end, unless it may be a prompt or grows long:
//! then it is shown, and the other ranks' lines wait for it in turn, though not for ever. No byte is added,
//! except that a tag or a message of the launcher's begins a line.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// How long an unfinished line must sit before it is taken for a prompt.
const PROMPT_DELAY: Duration = Duration::from_millis(100);
/// An unfinished line is shown once it is this long.
const LONG_LINE: usize = 64 << 10;
/// The most that is held back behind an unfinished line.
const MAX_HELD: usize = 32 << 20;

/// Who is printing.
pub type Source = u64;

/// The launcher's messages come after what the ranks printed in the same turn.
pub const LAUNCHER: Source = Source::MAX;

#[derive(Default)]
struct Pending {
    bytes: Vec<u8>,
    /// How many of them are whole lines.
    whole: usize,
    tag: String,
    /// When its unfinished line is to be shown.
    show_at: Option<Instant>,
    has_ended: bool,
}

/// The unfinished line that the output ends in.
#[derive(Clone, Copy)]
struct Open {
    source: Source,
    has_ended: bool,
}

/// The lines bound for one file.
pub struct Lines {
    /// How long lines wait behind an unfinished one before that is cut.
    patience: Duration,
    pending: BTreeMap<Source, Pending>,
    /// The sources that may have something to show. The others cost [`Lines::take`] nothing.
    ready: BTreeSet<Source>,
    /// Each [`Pending::show_at`] that has not yet come.
    prompts: BTreeSet<(Instant, Source)>,
    held: usize,
    open: Option<Open>,
    cut_at: Option<Instant>,
    merged: Vec<u8>,
}

impl Pending {
    /// How many bytes need not wait for the end of a line.
    fn due(&self, now: Instant) -> usize {
        let is_long = self.bytes.len() - self.whole >= LONG_LINE;
        if self.has_ended || is_long || self.show_at.is_some_and(|at| at <= now) {
            self.bytes.len()
        } else {
            self.whole
        }
    }
}

impl Lines {
    pub fn new(patience: Duration) -> Lines {
        let (pending, ready, prompts) = Default::default();
        Lines { patience, pending, ready, prompts, held: 0, open: None, cut_at: None, merged: Vec::new() }
    }

    /// Each of the source's lines will begin with `tag`.
    pub fn push(&mut self, source: Source, tag: &str, bytes: &[u8], may_prompt: bool, now: Instant) {
        let pending = self
            .pending
            .entry(source)
            .or_insert_with(|| Pending { tag: tag.to_owned(), ..Pending::default() });
        let last_end = memchr::memrchr(b'\n', bytes);
        pending.whole = last_end.map_or(pending.whole, |at| pending.bytes.len() + at + 1);
        pending.bytes.extend_from_slice(bytes);
        self.held += bytes.len();
        self.ready.insert(source);
        if may_prompt && (pending.show_at.is_none() || last_end.is_some()) {
            if let Some(earlier) = pending.show_at.replace(now + PROMPT_DELAY) {
                self.prompts.remove(&(earlier, source));
            }
            self.prompts.insert((now + PROMPT_DELAY, source));
        }
    }

    /// The source's last line will get no end.
    pub fn end(&mut self, source: Source) {
        self.open.iter_mut().for_each(|open| open.has_ended |= open.source == source);
        if let Some(pending) = self.pending.get_mut(&source) {
            pending.has_ended = true;
            self.ready.insert(source);
        }
    }

    pub fn end_all(&mut self) {
        let sources = self.pending.keys().copied().chain(self.open.map(|open| open.source));
        Vec::from_iter(sources).into_iter().for_each(|source| self.end(source));
    }

    /// When [`Lines::take`] will have more, even if nothing is pushed.
    pub fn deadline(&self) -> Option<Instant> {
        self.cut_at.or(self.prompts.first().map(|&(at, _)| at))
    }

    /// What can be written now.
    pub fn take(&mut self, now: Instant) -> Vec<u8> {
        while let Some(&(_, source)) = self.prompts.first().filter(|&&(at, _)| at <= now) {
            self.prompts.pop_first();
            self.ready.insert(source);
        }
        if let Some(Open { source, .. }) = self.open
            && let Some(pending) = self.pending.get(&source)
        {
            self.release(source, if pending.whole > 0 { pending.whole } else { pending.bytes.len() });
        }
        // Whole lines go first, so that they do not wait behind a line opened in this very call.
        if self.release_ready(now, |pending| pending.whole) {
            self.release_ready(now, |pending| pending.due(now));
        }
        std::mem::take(&mut self.merged)
    }

    /// Releases a `share` of each ready source's bytes. Returns false if an open line is in the way.
    fn release_ready(&mut self, now: Instant, share: impl Fn(&Pending) -> usize) -> bool {
        let mut next = self.ready.first().copied();
        while let Some(source) = next {
            let len = share(&self.pending[&source]);
            if len > 0 {
                if !self.make_way(source, now) {
                    return false;
                }
                self.release(source, len);
            }
            if self.pending.get(&source).is_some_and(|pending| pending.due(now) == 0) {
                self.ready.remove(&source);
            }
            next = self.ready.range(source..).copied().find(|&other| other != source);
        }
        true
    }

    /// Shows the first `len` bytes of `source`, which are at least its whole lines.
    fn release(&mut self, source: Source, len: usize) {
        let Some(pending) = self.pending.get_mut(&source) else { return };
        let mut rest = &pending.bytes[..len];
        while !rest.is_empty() {
            let line_end = if pending.tag.is_empty() { None } else { memchr::memchr(b'\n', rest) };
            let piece;
            (piece, rest) = rest.split_at(line_end.map_or(rest.len(), |at| at + 1));
            if self.open.is_none() {
                self.merged.extend_from_slice(pending.tag.as_bytes());
            }
            self.merged.extend_from_slice(piece);
            let has_ended = pending.has_ended || self.open.is_some_and(|open| open.has_ended);
            self.open = (!piece.ends_with(b"\n")).then_some(Open { source, has_ended });
        }
        pending.bytes.drain(..len);
        pending.whole = 0;
        self.held -= len;
        if self.open.is_none() {
            self.cut_at = None;
        }
        if pending.bytes.is_empty() {
            pending.show_at.inspect(|&at| _ = self.prompts.remove(&(at, source)));
            self.pending.remove(&source);
            self.ready.remove(&source);
        }
    }

    /// Whether `source` can write, cutting the open line if it has been waited for enough.
    fn make_way(&mut self, source: Source, now: Instant) -> bool {
        let Some(open) = self.open.filter(|open| open.source != source) else { return true };
        if !open.has_ended && self.held < MAX_HELD && now < *self.cut_at.get_or_insert(now + self.patience) {
            return false;
        }
        if source == LAUNCHER || !self.pending[&source].tag.is_empty() {
            self.merged.push(b'\n');
        }
        (self.open, self.cut_at) = (None, None);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(10);

    #[test]
    fn a_prompt_is_shown_and_other_lines_wait_for_its_end() {
        let (mut lines, now) = (Lines::new(PATIENCE), Instant::now());
        lines.push(0, "", b"n? ", true, now);
        assert_eq!(lines.take(now), b"");
        assert_eq!(lines.take(lines.deadline().unwrap()), b"n? ");
        lines.push(1, "", b"other\n", false, now);
        assert_eq!(lines.take(now), b"");
        lines.push(0, "", b"4\n", true, now);
        assert_eq!(lines.take(now), b"4\nother\n");
        assert_eq!(lines.deadline(), None);
    }

    #[test]
    fn a_line_that_never_ends_is_cut_for_the_others() {
        let (mut lines, now) = (Lines::new(PATIENCE), Instant::now());
        lines.push(0, "", b"...", true, now);
        lines.take(now + PROMPT_DELAY);
        lines.push(1, "", b"other\n", false, now);
        lines.take(now);
        assert_eq!(lines.take(now + PATIENCE), b"other\n");
    }

    #[test]
    fn a_last_line_gets_an_end_only_before_a_tag_or_a_message_of_the_launchers() {
        for (second, tag, merged) in [(1, "", "ab"), (1, "> ", "> a\n> b"), (LAUNCHER, "", "a\nb")] {
            let (mut lines, now) = (Lines::new(PATIENCE), Instant::now());
            lines.push(0, tag, b"a", false, now);
            lines.push(second, tag, b"b", false, now);
            lines.end_all();
            assert_eq!(lines.take(now), merged.as_bytes());
        }
    }

    #[test]
    fn short_unfinished_lines_are_not_looked_at_again() {
        let (mut lines, now) = (Lines::new(PATIENCE), Instant::now());
        (0..100).for_each(|source| lines.push(source, "", b"...", false, now));
        assert_eq!((lines.take(now).len(), lines.ready.len()), (0, 0));
    }

    #[test]
    fn every_line_comes_out_whole_and_in_order_however_it_was_split() {
        fn holds(writes: Vec<(u8, Vec<bool>, bool)>) -> bool {
            let (mut lines, mut now) = (Lines::new(Duration::from_secs(1 << 20)), Instant::now());
            let (mut written, mut merged) = ([const { String::new() }; 3], Vec::new());
            for (source, ends, pause) in
                writes.into_iter().chain((0..3).map(|source| (source, vec![true], false)))
            {
                let source = usize::from(source % 3);
                let text: String = ends
                    .iter()
                    .take(4)
                    .map(|&ends| if ends { '\n' } else { ['a', 'b', 'c'][source] })
                    .collect();
                written[source] += &text;
                lines.push(source as Source, &source.to_string(), text.as_bytes(), true, now);
                now += if pause { PROMPT_DELAY } else { Duration::ZERO };
                merged.extend(lines.take(now));
            }
            let merged = String::from_utf8(merged).unwrap();
            let of = |source: usize| {
                merged
                    .split_inclusive('\n')
                    .filter_map(|line| line.strip_prefix(&source.to_string()))
                    .collect::<String>()
            };
            (0..3).all(|source| of(source) == written[source])
        }
        quickcheck::quickcheck(holds as fn(_) -> _);
    }
}
