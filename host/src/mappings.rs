//! The kernel's list of this process's mappings.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

/// One mapping.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// Its addresses.
    pub range: Range<usize>,
    pub(crate) protection: i32,
    pub(crate) kind: Kind,
    /// Whether some of its pages are in swap, where `mincore` takes them for untouched. Only `smaps` tells.
    pub(crate) is_swapped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Shared,
    /// Private memory with no file and no name.
    Anonymous,
    /// The memory below the program break.
    Heap,
    /// A private mapping of a file, the stack, or one of the kernel's.
    Other,
}

/// The mappings in the file at `path`, in order.
pub(crate) fn read(path: &str) -> Option<Vec<Mapping>> {
    File::open(path).ok().map(|file| parse(BufReader::new(file)))
}

/// The mappings in the text of `/proc/self/maps` or `/proc/self/smaps`.
pub fn parse(text: impl BufRead) -> Vec<Mapping> {
    let mut all = Vec::<Mapping>::new();
    for line in text.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let mut words = line.split_ascii_whitespace();
        match (words.next().zip(words.next()), all.last_mut()) {
            (Some(("Swap:", amount)), Some(last)) => last.is_swapped = amount != "0",
            (Some((range, rights)), _) => all.extend(mapping(range, rights, words.nth(3))),
            (None, _) => {}
        }
    }
    all
}

fn mapping(range: &str, rights: &str, name: Option<&str>) -> Option<Mapping> {
    let (start, end) = range.split_once('-')?;
    let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    let bits = [('r', libc::PROT_READ), ('w', libc::PROT_WRITE), ('x', libc::PROT_EXEC)];
    let protection = bits.iter().filter(|(letter, _)| rights.contains(*letter)).map(|(_, bit)| bit).sum();
    let kind = match name {
        _ if rights.ends_with('s') => Kind::Shared,
        None => Kind::Anonymous,
        Some("[heap]") => Kind::Heap,
        Some(_) => Kind::Other,
    };
    (!range.is_empty()).then_some(Mapping { range, protection, kind, is_swapped: false })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_gives_each_mapping_its_own_kind_protection_and_swap() {
        let text = b"1000-3000 r--s 00000000 00:01 7 /memfd:halyard (deleted)\nSwap:   0 kB\n\
                     3000-4000 rw-p 00000000 00:00 0 /\xff\nSwap:   4 kB\n\
                     4000-a000 ---s 00003000 00:01 7\nSwap:   8 kB\nSwapPss:   0 kB\nVmFlags: sh\n\
                     a000-b000 r--p 00000000 00:00 0 \nb000-c000 r--p 00000000 00:00 0   [heap]\n";
        let expected = [
            (0x1000..0x3000, libc::PROT_READ, Kind::Shared, false),
            (0x3000..0x4000, libc::PROT_READ | libc::PROT_WRITE, Kind::Other, true),
            (0x4000..0xa000, libc::PROT_NONE, Kind::Shared, true),
            (0xa000..0xb000, libc::PROT_READ, Kind::Anonymous, false),
            (0xb000..0xc000, libc::PROT_READ, Kind::Heap, false),
        ];
        let mapping = |(range, protection, kind, is_swapped)| Mapping { range, protection, kind, is_swapped };
        assert_eq!(parse(&text[..]), expected.map(mapping));
    }
}
