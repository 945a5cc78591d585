//! Lists of hosts, from a hostfile or from `-host`.

use std::collections::HashMap;
use std::io::Read;
use std::net::Ipv6Addr;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::launcher::plan::MAX_RANKS;

/// The most bytes in a hostfile.
pub const MAX_HOSTFILE: usize = 16 << 20;
/// The most bytes in a host's name.
pub const MAX_NAME: usize = 255;

/// A host, and how many ranks it takes before the next host's turn.
#[derive(Clone, Debug, PartialEq)]
pub struct HostSlots {
    pub name: String,
    pub slots: u32,
}

/// Reads the hostfile at `path`.
pub fn read(path: &Path) -> Result<Vec<HostSlots>> {
    let mut bytes = Vec::new();
    let file =
        std::fs::File::open(path).and_then(|file| file.take(MAX_HOSTFILE as u64 + 1).read_to_end(&mut bytes));
    let hosts = file.map_err(|error| anyhow!(crate::os::describe(&error))).and_then(|_| parse(&bytes));
    hosts.with_context(|| format!("hostfile {}", path.display()))
}

/// Reads lines of `host`, `host:4` or `host slots=4`. A repeated host's slots add up.
pub fn parse(bytes: &[u8]) -> Result<Vec<HostSlots>> {
    ensure!(bytes.len() <= MAX_HOSTFILE, "it is longer than {MAX_HOSTFILE} bytes");
    let text = decode(bytes).replace("\r\n", "\n");
    let mut hosts = Vec::new();
    for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
        // Files joined with `cat` have byte-order marks in the middle, and DOS ends a file with control-Z.
        let line = line
            .split('#')
            .next()
            .unwrap_or_default()
            .trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{1a}".contains(c));
        if !line.is_empty() {
            hosts.push(parse_entry(line).with_context(|| format!("line {number}"))?);
        }
    }
    merge(hosts)
}

/// Reads `a,b:4`.
pub fn parse_list(list: &str) -> Result<Vec<HostSlots>> {
    merge(
        list.split(',')
            .map(str::trim)
            .filter(|entry| !entry.is_empty())
            .map(parse_entry)
            .collect::<Result<_>>()?,
    )
}

/// Adds up the slots of repeated hosts, each at its first place.
pub(crate) fn merge(entries: Vec<HostSlots>) -> Result<Vec<HostSlots>> {
    let mut hosts: Vec<HostSlots> = Vec::new();
    let mut places = HashMap::new();
    for entry in entries {
        let place = *places.entry(entry.name.to_ascii_lowercase()).or_insert(hosts.len());
        match hosts.get_mut(place) {
            Some(host) => host.slots = (host.slots + entry.slots).min(MAX_RANKS),
            None => hosts.push(entry),
        }
    }
    ensure!(!hosts.is_empty(), "it names no host");
    Ok(hosts)
}

/// UTF-8, or the UTF-16 that PowerShell writes.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &rest.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect::<Vec<_>>(),
        )
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

fn parse_entry(entry: &str) -> Result<HostSlots> {
    let tight = entry.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut words = tight.split_whitespace();
    let (name, mut slots) = split_slots(words.next().unwrap_or_default())?;
    // A leading dash would be an option to ssh.
    let is_name =
        name.chars().all(|c| c.is_ascii_alphanumeric() || "-._@:%".contains(c)) && !name.starts_with('-');
    ensure!(is_name && (1..=MAX_NAME).contains(&name.len()), "{} is not a host name", excerpt(name));
    let mut most = None;
    for word in words {
        match word.to_ascii_lowercase().split_once('=') {
            Some(("slots", _)) if slots.is_some() => bail!("the slots of {name} are given twice"),
            Some(("slots", count)) => slots = Some(parse_slots(count)?),
            Some(("max_slots" | "max-slots", count)) => most = Some(parse_slots(count)?),
            _ => bail!("{} is not understood; write `{name}`, `{name}:4` or `{name} slots=4`", excerpt(word)),
        }
    }
    Ok(HostSlots { name: name.to_owned(), slots: slots.or(most).unwrap_or(1) })
}

/// Splits `host:4` and `[::1]:4`, and leaves a bare IPv6 address whole.
fn split_slots(word: &str) -> Result<(&str, Option<u32>)> {
    let (name, slots) = match word.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((name, "")) => (name, None),
        Some((name, rest)) => (name, Some(rest.strip_prefix(':').unwrap_or(word))),
        None if word.split('%').next().is_some_and(|address| address.parse::<Ipv6Addr>().is_ok()) => {
            (word, None)
        }
        None => word.split_once(':').map_or((word, None), |(name, slots)| (name, Some(slots))),
    };
    Ok((name, slots.map(parse_slots).transpose()?))
}

fn parse_slots(text: &str) -> Result<u32> {
    let slots = text.parse().ok().filter(|slots| (1..=MAX_RANKS).contains(slots));
    slots.with_context(|| format!("{} is not a number of slots from 1 to {MAX_RANKS}", excerpt(text)))
}

fn excerpt(text: &str) -> String {
    format!("{:?}", text.chars().take(60).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String, String> {
        let hosts = parse(bytes).map_err(|error| format!("{error:#}"))?;
        Ok(hosts.iter().map(|host| format!("{}*{} ", host.name, host.slots)).collect())
    }

    #[test]
    fn hostfiles_read_the_same_however_they_were_saved() {
        let utf16: Vec<u8> = "\u{feff}a:2\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let forms: [&[u8]; 8] = [
            b"a:2\nb\n",
            b"\xef\xbb\xbfa slots=2\r\nb slots=1",
            b"a:2\rb\r",
            b"# caf\xe9\n\n\ta\tslots = 2  # two\n  \nb:1#one\n",
            b"a\nb\nA\n",
            b"a Slots=2 max_slots=8\nb max-slots=1\n\x1a",
            "a\u{a0}slots=2\nb\n".as_bytes(),
            &utf16,
        ];
        for form in forms {
            assert_eq!(read(form).as_deref(), Ok("a*2 b*1 "), "{}", form.escape_ascii());
        }
    }

    #[test]
    fn addresses_and_users_are_names() {
        assert_eq!(
            read(b"fd00::4\n[fd00::5]:3\nme@10.0.0.1:2").unwrap(),
            "fd00::4*1 fd00::5*3 me@10.0.0.1*2 "
        );
    }

    #[test]
    fn a_wrong_line_is_named_by_number() {
        for line in [
            "b:x",
            "b:0",
            "b:-1",
            "b slots=",
            "b 4",
            "b:2 slots=2",
            "-oProxyCommand",
            "b;c",
            ":4",
            "b:99999999999",
        ] {
            let message = read(format!("# hosts\r\na\r\n{line}\r\n").as_bytes()).unwrap_err();
            assert!(message.starts_with("line 3: "), "{line}: {message}");
        }
    }

    #[test]
    fn a_file_with_no_host_or_no_end_is_refused() {
        assert!(read(b"# nothing\n").unwrap_err().contains("no host"));
        assert!(format!("{:#}", super::read(Path::new("/dev/zero")).unwrap_err()).contains("longer than"));
    }
}
