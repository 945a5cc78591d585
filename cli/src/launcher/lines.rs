//! Merging the output of many ranks so that no line is cut by another. No I/O.
//!
//! Whole lines pass at once. An unfinished line waits for its end, unless it may be a prompt or grows long:
//! then it is shown, and the other ranks' lines wait for it in turn, though not for ever.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// How long an unfinished line must sit before it is taken for a prompt.
const PROMPT_DELAY: Duration = Duration::from_millis(100);
/// An unfinished line is shown once it is this long.
const LONG_LINE: usize = 64 << 10;
/// The most that is held back behind an unfinished line.
const MAX_HELD: usize = 32 << 20;

/// Who is printing.
pub type Source = u64;

#[derive(Default)]
struct Pending {
    bytes: Vec<u8>,
    tag: String,
    /// When its unfinished line is to be shown.
    show_at: Option<Instant>,
    has_ended: bool,
}

/// The lines bound for one file.
pub struct Lines {
    /// How long lines wait behind an unfinished one before that is cut.
    patience: Duration,
    pending: BTreeMap<Source, Pending>,
    held: usize,
    /// Who wrote the unfinished line that `merged` ends in.
    open: Option<Source>,
    cut_at: Option<Instant>,
    merged: Vec<u8>,
}

impl Lines {
    pub fn new(patience: Duration) -> Lines {
        Lines { patience, pending: BTreeMap::new(), held: 0, open: None, cut_at: None, merged: Vec::new() }
    }

    /// Each of the source's lines will begin with `tag`.
    pub fn push(&mut self, source: Source, tag: &str, bytes: &[u8], may_prompt: bool, now: Instant) {
        let pending = self
            .pending
            .entry(source)
            .or_insert_with(|| Pending { tag: tag.to_owned(), ..Pending::default() });
        pending.bytes.extend_from_slice(bytes);
        self.held += bytes.len();
        if may_prompt && (pending.show_at.is_none() || bytes.contains(&b'\n')) {
            pending.show_at = Some(now + PROMPT_DELAY);
        }
    }

    /// The source's last line will get no end.
    pub fn end(&mut self, source: Source) {
        if self.open == Some(source) || self.pending.contains_key(&source) {
            self.pending.entry(source).or_default().has_ended = true;
        }
    }

    pub fn end_all(&mut self) {
        self.pending
            .keys()
            .copied()
            .chain(self.open)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|source| self.end(source));
    }

    /// When [`Lines::take`] will have more, even if nothing is pushed.
    pub fn deadline(&self) -> Option<Instant> {
        self.cut_at.or_else(|| self.pending.values().filter_map(|pending| pending.show_at).min())
    }

    /// What can be written now.
    pub fn take(&mut self, now: Instant) -> Vec<u8> {
        let sources: Vec<_> = self.open.into_iter().chain(self.pending.keys().copied()).collect();
        // Whole lines go first, so that they do not wait behind a line opened in this very call.
        for whole_only in [true, false] {
            sources.iter().for_each(|&source| self.release(source, whole_only, now));
        }
        std::mem::take(&mut self.merged)
    }

    fn release(&mut self, source: Source, whole_only: bool, now: Instant) {
        let Some(pending) = self.pending.get(&source) else { return };
        let whole = pending.bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let continues = self.open == Some(source) && whole == 0;
        let is_due = pending.has_ended
            || pending.bytes.len() - whole >= LONG_LINE
            || pending.show_at.is_some_and(|at| at <= now);
        let len = if continues || is_due && !whole_only { pending.bytes.len() } else { whole };
        if len > 0 && self.open != Some(source) && !self.make_way(now) {
            return;
        }
        let Some(pending) = self.pending.get_mut(&source) else { return };
        for line in pending.bytes[..len].split_inclusive(|&byte| byte == b'\n') {
            if self.open.is_none() {
                self.merged.extend_from_slice(pending.tag.as_bytes());
            }
            self.merged.extend_from_slice(line);
            self.open = (!line.ends_with(b"\n")).then_some(source);
        }
        pending.bytes.drain(..len);
        self.held -= len;
        if self.open.is_none() {
            self.cut_at = None;
        }
        if pending.bytes.is_empty() {
            pending.show_at = None;
            // An ended source is remembered while its line is open, so that nobody waits for it.
            if !(pending.has_ended && self.open == Some(source)) {
                self.pending.remove(&source);
            }
        }
    }

    /// Whether a new line can begin, cutting the open one if it has been waited for enough.
    fn make_way(&mut self, now: Instant) -> bool {
        let Some(open) = self.open else { return true };
        let has_ended = self.pending.get(&open).is_some_and(|pending| pending.has_ended);
        if !has_ended && self.held < MAX_HELD && now < *self.cut_at.get_or_insert(now + self.patience) {
            return false;
        }
        self.merged.push(b'\n');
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
        assert_eq!(lines.take(now + PATIENCE), b"\nother\n");
    }

    #[test]
    fn last_lines_with_no_end_are_kept_apart_and_nothing_is_added_after_them() {
        let (mut lines, now) = (Lines::new(PATIENCE), Instant::now());
        lines.push(0, "", b"a", false, now);
        lines.push(1, "", b"b", false, now);
        lines.end_all();
        assert_eq!(lines.take(now), b"a\nb");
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
