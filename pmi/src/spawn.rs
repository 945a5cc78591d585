//! `mcmd=spawn`: the request to start more processes, as a message for each program.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::wire::{self, Message};
use crate::{Error, Result};

/// The argument that makes `halyard` the launcher of the process that started it.
pub const ADOPT: &str = "--internal-adopt";
/// The descriptor on which that launcher finds its parent's PMI socket.
pub const ADOPTED_SOCKET: i32 = 3;

/// One program to spawn.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpawnCommand {
    /// Its name or path.
    pub program: OsString,
    /// What follows the name.
    pub arguments: Vec<OsString>,
    /// How many processes run it.
    pub count: u32,
    /// The MPI info. Halyard's launcher reads `wdir`, `path`, `host` and `hostfile`.
    pub hints: Vec<(String, OsString)>,
}

impl SpawnCommand {
    /// The hint called `key`.
    pub fn hint(&self, key: &str) -> Option<&OsString> {
        self.hints.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }
}

/// One message of a spawn.
#[derive(Debug, PartialEq)]
pub struct SpawnRequest {
    /// The program.
    pub command: SpawnCommand,
    /// Whether no other program follows.
    pub is_last: bool,
    /// What the new processes can get before anyone has put anything.
    pub values: Vec<(String, String)>,
}

impl SpawnRequest {
    /// Reads a message whose command is `spawn`.
    pub fn parse(message: &Message) -> Result<SpawnRequest> {
        let fields: std::collections::HashMap<_, _> = message.fields().collect();
        let field = |key: &str| {
            fields.get(key).copied().ok_or_else(|| Error::new(format!("a spawn request lacks {key}")))
        };
        let number = |key: &str| {
            field(key)?
                .parse::<u32>()
                .map_err(|_| Error::new(format!("a spawn request's {key} is no number")))
        };
        let decode = |text: &str| match fields.contains_key("escaped") {
            true => OsString::from_vec(wire::unescape(text)),
            false => text.into(),
        };
        let pairs = |kind: &str| -> Result<Vec<(String, &str)>> {
            let pair = |index| {
                Ok((
                    field(&format!("{kind}_key_{index}"))?.to_owned(),
                    field(&format!("{kind}_val_{index}"))?,
                ))
            };
            (0..number(&format!("{kind}_num")).unwrap_or(0)).map(pair).collect()
        };
        let arguments =
            (1..=number("argcnt").unwrap_or(0)).map(|index| field(&format!("arg{index}")).map(decode));
        let command = SpawnCommand {
            program: decode(field("execname")?),
            arguments: arguments.collect::<Result<_>>()?,
            count: number("nprocs")?,
            hints: pairs("info")?.into_iter().map(|(key, value)| (key, decode(value))).collect(),
        };
        let values = pairs("preput")?.into_iter().map(|(key, value)| (key, value.to_owned())).collect();
        Ok(SpawnRequest { command, is_last: number("spawnssofar")? >= number("totspawns")?, values })
    }
}

/// The messages that spawn `commands`. Only Halyard's launcher understands `escaped` text.
pub(crate) fn messages(
    commands: &[SpawnCommand],
    values: &[(String, String)],
    escaped: bool,
) -> Result<Vec<Message>> {
    let encode = |text: &OsStr| match text.to_str() {
        _ if escaped => Ok(wire::escape(text.as_bytes())),
        Some(text) if !text.contains('\n') => Ok(text.to_owned()),
        _ => Err(Error::new(format!(
            "this launcher cannot pass {text:?} to a spawned program; use Halyard's mpiexec"
        ))),
    };
    let describe = |(position, command): (usize, &SpawnCommand)| {
        let mut message = Message::multiline("spawn")
            .with("nprocs", command.count)
            .with("execname", encode(&command.program)?)
            .with("totspawns", commands.len())
            .with("spawnssofar", position + 1);
        for (index, argument) in command.arguments.iter().enumerate() {
            message = message.with(format_args!("arg{}", index + 1), encode(argument)?);
        }
        message = message.with("argcnt", command.arguments.len()).with("preput_num", values.len());
        for (index, (key, value)) in values.iter().enumerate() {
            message = message
                .with(format_args!("preput_key_{index}"), key)
                .with(format_args!("preput_val_{index}"), value);
        }
        message = message.with("info_num", command.hints.len());
        for (index, (key, value)) in command.hints.iter().enumerate() {
            message = message.with(format_args!("info_key_{index}"), wire::escape(key.as_bytes()));
            message = message.with(format_args!("info_val_{index}"), encode(value)?);
        }
        if escaped {
            message = message.with("escaped", 1);
        }
        if message.to_string().len() > wire::MAX_MESSAGE {
            return Err(Error::new(format!(
                "a spawned program's arguments may take at most {} bytes",
                wire::MAX_MESSAGE
            )));
        }
        Ok(message)
    };
    commands.iter().enumerate().map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(argument: &[u8]) -> SpawnCommand {
        let arguments = vec![OsString::from_vec(argument.to_vec()), "".into()];
        SpawnCommand {
            program: "a b".into(),
            arguments,
            count: 2,
            hints: vec![("wdir".into(), "/x=y".into())],
        }
    }

    #[test]
    fn any_argument_reaches_our_launcher_unchanged() {
        let (command, values) = (command(b"\nendcmd\n\xff%41"), vec![("k".to_owned(), "v".to_owned())]);
        let sent = messages(&[command.clone(), command.clone()], &values, true).unwrap();
        for (message, is_last) in sent.iter().zip([false, true]) {
            let (message, _) = Message::parse(message.to_string().as_bytes()).unwrap().unwrap();
            assert_eq!(
                SpawnRequest::parse(&message),
                Ok(SpawnRequest { command: command.clone(), is_last, values: values.clone() })
            );
        }
    }

    #[test]
    fn an_argument_that_another_launcher_would_misread_is_refused() {
        assert!(messages(&[command(b"a\nb")], &[], false).is_err());
    }

    #[test]
    fn a_count_with_nothing_behind_it_is_refused() {
        let message = Message::multiline("spawn").with("execname", "a").with("argcnt", u32::MAX);
        assert_eq!(SpawnRequest::parse(&message), Err(Error::new("a spawn request lacks arg1")));
    }
}
