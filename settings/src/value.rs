//! The kinds of value a setting can have, and how each is written.

use std::time::Duration;

use halyard_host::tuning::Tuning;

/// A type that a setting can have.
pub(crate) trait Value: Sized {
    /// What the text must look like, completing "expected ...".
    const EXPECTED: &'static str;

    fn parse(text: &str) -> Option<Self>;
}

impl<T: Value> Value for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;

    fn parse(text: &str) -> Option<Self> {
        if text.is_empty() { Some(None) } else { T::parse(text).map(Some) }
    }
}

impl Value for String {
    const EXPECTED: &'static str = "text";

    fn parse(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }
}

impl Value for bool {
    const EXPECTED: &'static str = "on or off";

    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "on" | "yes" | "true" => Some(true),
            "0" | "off" | "no" | "false" => Some(false),
            _ => None,
        }
    }
}

impl Value for u8 {
    const EXPECTED: &'static str = "a whole number up to 255";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

impl Value for Duration {
    const EXPECTED: &'static str = "seconds, such as 5 or 0.5";

    fn parse(text: &str) -> Option<Self> {
        // The bound keeps `Instant + Duration` from overflowing.
        let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok().filter(|&seconds| seconds < 1e9)?;
        Duration::try_from_secs_f64(seconds).ok()
    }
}

/// A number of bytes, written with an optional binary suffix: `4096`, `64K`, `2MiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes(pub usize);

impl Bytes {
    /// Reads a size as users write it.
    pub fn parse(text: &str) -> Option<Bytes> {
        let (digits, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let shift = match suffix.trim_start().to_ascii_lowercase().as_str() {
            "" | "b" => 0,
            "k" | "kb" | "kib" => 10,
            "m" | "mb" | "mib" => 20,
            "g" | "gb" | "gib" => 30,
            _ => return None,
        };
        digits.parse::<usize>().ok()?.checked_mul(1 << shift).map(Bytes)
    }
}

/// How long a host may answer nothing. The kernel's probes count whole seconds, and need two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Silence(pub Duration);

impl Value for Silence {
    const EXPECTED: &'static str = "seconds, from 2 to 3600";

    fn parse(text: &str) -> Option<Self> {
        Duration::parse(text).filter(|time| (2.0..=3600.0).contains(&time.as_secs_f64())).map(Silence)
    }
}

/// A number of messages in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window(pub u32);

impl Value for Window {
    const EXPECTED: &'static str = "a whole number from 1 to 1024";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|size| (1..=1024).contains(size)).map(Window)
    }
}

/// A list with commas between its items, none of them empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Names(pub Vec<String>);

impl Value for Names {
    const EXPECTED: &'static str = "names separated by commas";

    fn parse(text: &str) -> Option<Self> {
        let names = text.split(',').map(|name| Some(name.trim().to_owned()).filter(|name| !name.is_empty()));
        names.collect::<Option<_>>().map(Names)
    }
}

impl Value for Tuning {
    const EXPECTED: &'static str = "generic, intel, zen or zen5";

    fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tuning| tuning.name.eq_ignore_ascii_case(text))
    }
}

/// A choice among the BTLs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transports(Vec<String>);

impl Transports {
    const KNOWN: [&str; 4] = ["self", "shm", "tcp", "verbs"];

    /// Whether the BTL called `name` may be used.
    pub fn allows(&self, name: &str) -> bool {
        self.0.iter().any(|allowed| allowed == name)
    }

    /// Whether the user left some BTL out, and so asked for the others by name.
    pub fn is_restricted(&self) -> bool {
        !Self::KNOWN.iter().all(|name| self.allows(name))
    }
}

impl Value for Transports {
    const EXPECTED: &'static str = "some of self, shm, tcp and verbs, separated by commas";

    fn parse(text: &str) -> Option<Self> {
        let Names(names) = Names::parse(&text.to_ascii_lowercase())?;
        names.iter().all(|name| Self::KNOWN.contains(&name.as_str())).then_some(Transports(names))
    }
}
