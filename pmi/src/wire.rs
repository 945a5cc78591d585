//! PMI-1's lines: `cmd=put kvsname=job key=k value=v`, or a field a line between `mcmd=spawn` and `endcmd`.

use std::fmt::{self, Write};

use crate::{Error, Result};

/// The most bytes in one message; a longer one is refused.
pub const MAX_MESSAGE: usize = 1 << 20;

/// One request or reply. Launchers differ in which fields they send and in what order, so read it by key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    fields: Vec<(String, String)>,
}

impl Message {
    /// A message of one line.
    pub fn new(command: &str) -> Message {
        Message { fields: Vec::new() }.with("cmd", command)
    }

    /// A message with a line for each field, whose values may hold spaces.
    pub fn multiline(command: &str) -> Message {
        Message { fields: Vec::new() }.with("mcmd", command)
    }

    /// Adds a field.
    pub fn with(mut self, key: impl fmt::Display, value: impl fmt::Display) -> Message {
        self.fields.push((key.to_string(), value.to_string()));
        self
    }

    /// Reads the first message in `bytes` and says how many it took, or `None` if it is not yet whole.
    pub fn parse(bytes: &[u8]) -> Result<Option<(Message, usize)>> {
        let window = &bytes[..bytes.len().min(MAX_MESSAGE)];
        let (end, separator): (&[u8], _) =
            if bytes.starts_with(b"mcmd=") { (b"\nendcmd\n", '\n') } else { (b"\n", ' ') };
        let Some(len) = window.windows(end.len()).position(|candidate| candidate == end) else {
            if window.len() == MAX_MESSAGE {
                return Err(Error::new(format!("a PMI message is longer than {MAX_MESSAGE} bytes")));
            }
            return Ok(None);
        };
        let text = String::from_utf8_lossy(&window[..len]);
        let pairs = text.split(separator).filter_map(|field| field.split_once('='));
        let fields: Vec<_> = pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        if !fields.first().is_some_and(|(key, _)| key == "cmd" || key == "mcmd") {
            return Err(Error::new(format!(
                "{:?} is not a PMI-1 message",
                text.chars().take(60).collect::<String>()
            )));
        }
        Ok(Some((Message { fields }, len + end.len())))
    }

    /// What is asked or answered.
    pub fn command(&self) -> &str {
        &self.fields[0].1
    }

    /// The first field called `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.fields().find(|&(name, _)| name == key).map(|(_, value)| value)
    }

    /// The first field called `key`, if it is a number.
    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    /// Every field, in order.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether a reply reports success. Intel's launcher leaves `rc` out when all is well, and Slurm answers a
    /// request about a name with `info` alone.
    pub fn succeeded(&self) -> bool {
        match self.get("rc") {
            Some(code) => code == "0",
            None => self.get("info").is_none_or(|info| info == "ok"),
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (separator, end) = if self.fields[0].0 == "mcmd" { ("\n", "\nendcmd\n") } else { (" ", "\n") };
        for (index, (key, value)) in self.fields().enumerate() {
            write!(f, "{}{key}={value}", if index == 0 { "" } else { separator })?;
        }
        f.write_str(end)
    }
}

/// Writes any bytes as one word that every launcher carries unchanged: `%20` for a space, and so on.
pub fn escape(bytes: &[u8]) -> String {
    let mut word = String::with_capacity(bytes.len());
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() || b"-_./:,".contains(&byte) {
            word.push(byte.into());
        } else {
            let _ = write!(word, "%{byte:02x}");
        }
    }
    word
}

/// Undoes [`escape`]. A `%` that starts no escape stands for itself.
pub fn unescape(word: &str) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
    let mut bytes = Vec::with_capacity(word.len());
    let mut rest = word.as_bytes();
    while let [first, after @ ..] = rest {
        match (first, after.first().and_then(digit), after.get(1).and_then(digit)) {
            (b'%', Some(high), Some(low)) => {
                bytes.push(high << 4 | low);
                rest = &after[2..];
            }
            _ => {
                bytes.push(*first);
                rest = after;
            }
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_read_by_key_whatever_the_spacing() {
        let (reply, len) = Message::parse(b"cmd=get_result  msg=success value=a=b \nnext").unwrap().unwrap();
        assert_eq!((reply.command(), reply.get("value"), len), ("get_result", Some("a=b"), 39));
        assert!(reply.succeeded());
    }

    #[test]
    fn a_reply_with_no_code_may_still_be_a_refusal() {
        let reply = |info| Message::new("publish_result").with("info", info);
        assert!(reply("ok").succeeded() && !reply("fail").succeeded());
    }

    #[test]
    fn a_multiline_message_is_whole_only_at_its_end() {
        let message = Message::multiline("spawn").with("arg1", "two words");
        let text = message.to_string();
        assert_eq!(Message::parse(&text.as_bytes()[..text.len() - 1]), Ok(None));
        assert_eq!(Message::parse(text.as_bytes()), Ok(Some((message, text.len()))));
    }

    #[test]
    fn garbage_and_endless_lines_are_refused() {
        assert!(Message::parse(b"GET / HTTP/1.1\n").is_err());
        assert!(Message::parse(&vec![b'x'; MAX_MESSAGE]).is_err());
    }

    #[test]
    fn every_byte_survives_escaping() {
        let bytes: Vec<u8> = (0..=255).chain(*b"%41").collect();
        assert!(!escape(&bytes).contains([' ', '=', '\n', ';']));
        assert_eq!(unescape(&escape(&bytes)), bytes);
    }
}
