//! The one table of `HALYARD_*` variables, which feeds the parser, `halyard info` and the manual.
//!
//! Internal to Halyard: the variables are supported, these Rust items are not. The crate knows nothing of
//! what a setting does.
//!
//! | Module | Job |
//! |---|---|
//! | `table` | The variables, a line each |
//! | `value` | The kinds of value, and how each is written |

mod table;
mod value;

use std::ffi::OsString;
use std::fmt;

pub use table::{Settings, VARIABLES};
pub use value::{Bytes, Names, Silence, Transports, Window};

const PREFIX: &str = "HALYARD_";

/// One line of the table.
pub struct Variable {
    /// The name in the environment.
    pub name: &'static str,
    /// What its text must look like.
    pub expected: &'static str,
    /// The text used when it is unset or empty.
    pub default: &'static str,
    /// What it does.
    pub help: &'static str,
    /// Stores the value, if the text is one.
    assign: fn(&mut Settings, &str) -> Option<()>,
}

/// Turns the table into [`Settings`] and [`VARIABLES`].
macro_rules! declare {
    ($($name:ident $field:ident: $type:ty = $default:literal, $help:literal;)*) => {
        /// The value of every variable.
        #[derive(Clone, Debug)]
        pub struct Settings {
            $(#[doc = $help] pub $field: $type,)*
            /// A line for each `HALYARD_*` variable that resembles no setting, for one rank to print.
            pub warnings: Vec<String>,
        }

        impl Default for Settings {
            fn default() -> Self {
                Settings {
                    $($field: $crate::value::Value::parse($default).expect("a default is a valid value"),)*
                    warnings: Vec::new(),
                }
            }
        }

        /// Every variable, in the order of the manual.
        pub const VARIABLES: &[$crate::Variable] = &[$($crate::Variable {
            name: stringify!($name),
            expected: <$type as $crate::value::Value>::EXPECTED,
            default: $default,
            help: $help,
            assign: |settings, text| $crate::value::Value::parse(text).map(|value| settings.$field = value),
        }),*];
    };
}
use declare;

/// The variables that are misspelt or malformed, a line each.
#[derive(Debug)]
pub struct Error(Vec<String>);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for Error {}

impl Settings {
    /// Reads this process's environment.
    pub fn from_env() -> Result<Settings, Error> {
        Settings::from_variables(std::env::vars_os())
    }

    /// Reads the `HALYARD_*` variables among `variables`.
    ///
    /// A name close to a setting's is an error, since the job would not run as its user meant. Any other
    /// unknown name may be the user's own (`HALYARD_HOME`) and only adds to [`Settings::warnings`].
    pub fn from_variables(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Settings, Error> {
        let mut settings = Settings::default();
        let mut problems = Vec::new();
        for (name, text) in variables {
            let name = name.to_string_lossy();
            if !name.starts_with(PREFIX) {
                continue;
            }
            let Some(variable) = VARIABLES.iter().find(|variable| variable.name == name) else {
                let (nearest, is_close) = nearest(&name);
                if is_close {
                    problems.push(format!("{name} is not a setting; did you mean {nearest}?"));
                } else {
                    settings.warnings.push(format!(
                        "{name} is not a setting and is ignored; the nearest is {nearest}, and `halyard info` lists all"
                    ));
                }
                continue;
            };
            let assign =
                |text: &str| if text.is_empty() { Some(()) } else { (variable.assign)(&mut settings, text) };
            if text.to_str().map(str::trim).and_then(assign).is_none() {
                problems.push(format!(
                    "{name}={} is not valid: expected {}",
                    text.display(),
                    variable.expected
                ));
            }
        }
        if problems.is_empty() { Ok(settings) } else { Err(Error(problems)) }
    }
}

/// The setting most like `name`, and whether `name` looks like a slip for it.
fn nearest(name: &str) -> (&'static str, bool) {
    let typed: String = name[PREFIX.len()..].to_ascii_uppercase().chars().take(64).collect();
    let distances =
        VARIABLES.iter().map(|known| (strsim::osa_distance(&typed, &known.name[PREFIX.len()..]), known.name));
    let (distance, nearest) = distances.min().expect("the table is not empty");
    (nearest, distance <= 1 + typed.len() / 6)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, text: &str) -> Result<Settings, String> {
        Settings::from_variables([(name.into(), text.into())]).map_err(|error| error.to_string())
    }

    #[test]
    fn a_variable_sets_its_field() {
        let btl = read("HALYARD_BTL", "self, SHM").unwrap().btl;
        assert!(btl.allows("shm") && !btl.allows("tcp") && btl.is_restricted());
    }

    #[test]
    fn an_empty_variable_keeps_the_default() {
        assert!(!read("HALYARD_BTL", "").unwrap().btl.is_restricted());
    }

    #[test]
    fn a_malformed_value_is_named_with_what_was_expected() {
        let message = read("HALYARD_BTL", "self,smh").unwrap_err();
        assert!(message.starts_with("HALYARD_BTL=self,smh is not valid: expected some of self"), "{message}");
    }

    #[test]
    fn a_tcp_timeout_out_of_range_is_refused() {
        assert_eq!(read("HALYARD_TCP_TIMEOUT", "2.5").unwrap().tcp_timeout.0.as_millis(), 2500);
        for value in ["1.9", "3601"] {
            assert!(read("HALYARD_TCP_TIMEOUT", value).unwrap_err().contains("from 2 to 3600"));
        }
    }

    #[test]
    fn a_misspelt_name_is_refused_with_the_nearest() {
        assert_eq!(
            read("HALYARD_BLT", "shm").unwrap_err(),
            "HALYARD_BLT is not a setting; did you mean HALYARD_BTL?"
        );
    }

    #[test]
    fn a_name_like_no_setting_only_warns() {
        assert!(
            read("HALYARD_HOME", "/opt").unwrap().warnings[0].starts_with("HALYARD_HOME is not a setting")
        );
    }

    #[test]
    fn sizes_take_binary_suffixes_and_refuse_overflow() {
        assert_eq!(Bytes::parse("64K"), Some(Bytes(65536)));
        assert_eq!(Bytes::parse("2 MiB"), Some(Bytes(2 << 20)));
        assert_eq!(Bytes::parse("99999999999999G"), None);
        assert_eq!(Bytes::parse("-1"), None);
    }
}
