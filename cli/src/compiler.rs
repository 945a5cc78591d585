//! `mpicc` and `mpicxx`: the system's compiler, told where Halyard is.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use halyard_layout::{Abi, link_name};
use halyard_settings::Settings;

const HELP: &str = "\
Usage: mpicc [OPTION]... FILE...
       mpicxx [OPTION]... FILE...

Runs the C or C++ compiler with Halyard's header and library. Any option not
listed here is the compiler's.

  -show                  Print the command, and do not run it
  -compile-info          The same, for compiling only
  -link-info             The same as -show
  -showme:compile        Print only the flags for compiling
  -showme:link           Print only the flags for linking
  -showme:incdirs, -showme:libdirs, -showme:libs, -showme:version
  -cc=COMMAND            Use this compiler (also -cxx=, HALYARD_CC, HALYARD_CXX)
  -mpi-abi               Build for the MPI standard ABI, not MPICH's
";

#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cxx,
}

pub fn main(language: Language, arguments: &[OsString]) -> Result<u8> {
    let settings = Settings::from_env()?;
    let mut compiler = match language {
        Language::C => settings.cc,
        Language::Cxx => settings.cxx,
    };
    let (mut abi, mut query, mut passed) = (Abi::Mpich, None, Vec::new());
    for argument in arguments {
        let text = argument.to_str().unwrap_or_default();
        let option = text.strip_prefix("--").or(text.strip_prefix('-')).unwrap_or_default();
        match option {
            "help" => return crate::print(HELP),
            "mpi-abi" | "mpi_abi" => abi = Abi::Standard,
            "show" | "showme" | "compile-info" | "compile_info" | "link-info" | "link_info" => {
                query = Some(option)
            }
            _ if option.starts_with("showme:") => query = Some(option),
            _ => match option.split_once('=') {
                Some(("cc" | "cxx", command)) => compiler = command.to_owned(),
                _ => passed.push(argument.clone()),
            },
        }
    }

    let tree = crate::installation::find()?;
    let compile = vec![joined("-I", tree.headers(abi))];
    // A comma in the path would split `-Wl,`.
    let rpath = match tree.libraries().as_os_str().as_bytes().contains(&b',') {
        true => vec!["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), tree.libraries().into()],
        false => vec![joined("-Wl,-rpath,", tree.libraries())],
    };
    let link =
        [vec![joined("-L", tree.libraries())], rpath, vec![format!("-l{}", link_name(abi)).into()]].concat();
    let words = shlex::split(&compiler).filter(|words| !words.is_empty());
    let mut command: Vec<OsString> = words
        .with_context(|| format!("{compiler:?} is not a command"))?
        .into_iter()
        .map(Into::into)
        .collect();
    command.extend(compile.iter().chain(&passed).cloned());
    let has_input = passed.iter().any(|word| word == "-" || !word.as_bytes().starts_with(b"-"));
    let stops_early = passed
        .iter()
        .any(|word| ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"].map(OsStr::new).contains(&&**word));
    if !stops_early && query.map_or(has_input, |query| !query.starts_with("compile")) {
        command.extend(link.iter().cloned());
    }

    match query.map(|query| query.strip_prefix("showme:")) {
        Some(None) => show(&command),
        Some(Some("compile")) => show(&compile),
        Some(Some("link")) => show(&link),
        Some(Some("incdirs")) => show(&[tree.headers(abi).into()]),
        Some(Some("libdirs")) => show(&[tree.libraries().into()]),
        Some(Some("libs")) => show(&[link_name(abi).into()]),
        Some(Some("version")) => crate::print(&format!("Halyard {}\n", crate::VERSION)),
        Some(Some(other)) => bail!("-showme:{other} is not known; `--help` lists what is"),
        None => {
            let error = Command::new(&command[0]).args(&command[1..]).exec();
            bail!(
                "cannot run {compiler}: {}; install a compiler, or name one with -cc=COMMAND",
                crate::os::describe(&error)
            )
        }
    }
}

fn joined(flag: &str, path: PathBuf) -> OsString {
    OsString::from_vec([flag.as_bytes(), path.as_os_str().as_bytes()].concat())
}

fn show(words: &[OsString]) -> Result<u8> {
    crate::print(
        &(words.iter().map(|word| quote(&word.to_string_lossy())).collect::<Vec<_>>().join(" ") + "\n"),
    )
}

/// Quotes for a shell, in the one form that CMake also reads: `-I"/a b"`.
fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./,=+:@%".contains(c)) {
        return word.to_owned();
    }
    let flag = ["-I", "-L", "-Wl,"].into_iter().find(|flag| word.starts_with(flag)).unwrap_or_default();
    let escape = |c: char| if "\"\\$`".contains(c) { format!("\\{c}") } else { c.to_string() };
    format!("{flag}\"{}\"", word[flag.len()..].chars().map(escape).collect::<String>())
}
