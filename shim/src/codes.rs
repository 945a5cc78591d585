//! Error codes: those that calls return, and those that the program adds.
//!
//! A returned code is its class plus a serial number above the low 7 bits, under which the message is kept
//! for `MPI_Error_string`. The program's own classes and codes lie above `MPI_ERR_LASTCODE`.
//!
//! Open MPI's `MPI_ERR_LASTCODE` leaves no room for that, and its programs compare codes with classes. So there a
//! code is its class, whose string is the latest message of that class.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_int;
use std::sync::Mutex;

use halyard_runtime::{Error, ErrorClass, Result, ensure, error, locked};

use crate::Abi;

const CLASS_BITS: u32 = 7;
/// Lower serial numbers would give the codes of the standard interface's `MPI_T_ERR_` classes.
const FIRST_SERIAL: c_int = 8;
const MESSAGES_KEPT: usize = 100;

/// The latest codes and their messages.
struct Recent {
    serial: c_int,
    messages: VecDeque<(c_int, String)>,
}

struct Added {
    class: c_int,
    text: Option<String>,
    /// How many codes it has, if it is a class.
    codes: usize,
}

static RECENT: Mutex<Recent> = Mutex::new(Recent { serial: FIRST_SERIAL, messages: VecDeque::new() });
static ADDED: Mutex<BTreeMap<c_int, Added>> = Mutex::new(BTreeMap::new());

/// The error codes of one interface.
#[derive(Clone, Copy)]
pub struct Codes {
    classes: &'static [(&'static str, c_int)],
    last_predefined: c_int,
}

impl Codes {
    /// Those of `A`.
    pub fn of<A: Abi>() -> Self {
        Self { classes: A::ERROR_CLASSES, last_predefined: A::ERR_LASTCODE }
    }

    /// The number of `class`.
    pub fn number(self, class: ErrorClass) -> c_int {
        self.classes.iter().find(|(name, _)| *name == class.name()).expect("every ABI has every class").1
    }

    /// A code for `error` whose string is `message`.
    pub fn record(self, error: &Error, message: &str) -> c_int {
        let class = self.number(error.class());
        // Programs compare with these two directly.
        let bare = matches!(error.class(), ErrorClass::InStatus | ErrorClass::Pending).then_some(class);
        error.user_code().or(bare).unwrap_or_else(|| {
            let mut recent = locked(&RECENT);
            let code = Some(recent.serial << CLASS_BITS | class).filter(|&it| it <= self.last_predefined);
            let code = code.unwrap_or(class);
            let is_last = recent.serial >= self.last_predefined >> CLASS_BITS;
            recent.serial = if is_last { FIRST_SERIAL } else { recent.serial + 1 };
            recent.messages.truncate(MESSAGES_KEPT - 1);
            recent.messages.push_front((code, message.into()));
            code
        })
    }

    fn name(self, class: c_int) -> Option<&'static str> {
        self.classes.iter().find(|(_, number)| *number == class).map(|(name, _)| *name)
    }

    /// The class of `code`.
    pub fn class_of(self, code: c_int) -> Result<c_int> {
        let low_bits = code & ((1 << CLASS_BITS) - 1);
        let class = match code {
            _ if code == 0 || self.name(code).is_some() => Some(code),
            _ if code > self.last_predefined => locked(&ADDED).get(&code).map(|added| added.class),
            // Where codes are classes, programs list all up to the last.
            1.. if self.last_predefined >> CLASS_BITS == 0 => Some(self.number(ErrorClass::Unknown)),
            _ => (code >> CLASS_BITS >= FIRST_SERIAL && self.name(low_bits).is_some()).then_some(low_bits),
        };
        class.ok_or_else(|| error!(Arg, "{code} is not an error code"))
    }

    /// What `MPI_Error_string` says of `code`.
    pub fn string(self, code: c_int) -> Result<String> {
        let class = self.class_of(code)?;
        if let Some(added) = locked(&ADDED).get(&code) {
            return Ok(added.text.clone().unwrap_or_default());
        }
        let Some(name) = self.name(class) else { return Ok("no error (MPI_SUCCESS)".into()) };
        let recent = locked(&RECENT);
        let message = recent.messages.iter().find(|(it, _)| *it == code).map(|(_, message)| message.as_str());
        Ok(format!("{} ({name})", message.or(ErrorClass::meaning(name)).unwrap_or("error")))
    }

    /// The value of the attribute `MPI_LASTUSEDCODE`: the highest class.
    pub fn last_used(self) -> c_int {
        let added = locked(&ADDED);
        added.iter().rfind(|&(&code, it)| it.class == code).map_or(self.last_predefined, |(&code, _)| code)
    }

    /// Adds a code to `class`, or a class of its own.
    pub fn add(self, class: Option<c_int>) -> Result<c_int> {
        if let Some(class) = class {
            ensure!(self.class_of(class)? == class, Arg, "{class} is an error code, not a class");
        }
        let mut added = locked(&ADDED);
        let highest = added.last_key_value().map_or(self.last_predefined, |(code, _)| *code);
        let code = highest.checked_add(1).ok_or_else(|| error!(Other, "all error codes are in use"))?;
        added.insert(code, Added { class: class.unwrap_or(code), text: None, codes: 0 });
        class.and_then(|class| added.get_mut(&class)).into_iter().for_each(|class| class.codes += 1);
        Ok(code)
    }

    /// Sets or removes the string of an added class or code.
    pub fn set_string(code: c_int, text: Option<String>) -> Result {
        let mut added = locked(&ADDED);
        let entry = added.get_mut(&code).ok_or_else(|| not_added(code))?;
        ensure!(text.is_some() || entry.text.is_some(), Arg, "error code {code} has no string to remove");
        entry.text = text;
        Ok(())
    }

    /// Removes an added class or, if not `is_class`, an added code.
    pub fn remove(code: c_int, is_class: bool) -> Result {
        let mut added = locked(&ADDED);
        let entry = added.get(&code).ok_or_else(|| not_added(code))?;
        let noun = if is_class { "class" } else { "code" };
        ensure!((entry.class == code) == is_class, Arg, "{code} was not added as an error {noun}");
        ensure!(entry.text.is_none(), Arg, "error {noun} {code} still has a string; remove that first");
        ensure!(entry.codes == 0, Arg, "error class {code} still has codes; remove them first");
        let class = entry.class;
        added.remove(&code);
        added.get_mut(&class).into_iter().for_each(|class| class.codes -= 1);
        Ok(())
    }
}

fn not_added(code: c_int) -> Error {
    error!(Arg, "{code} is not an error class or code that the program added")
}
