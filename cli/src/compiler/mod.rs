//! `mpicc`, `mpicxx` and `mpifort`: the system's compiler, told where Halyard is.
//!
//! `fortran` finds out which Fortran compiler that is, and `modules` compiles the modules for it.

pub mod fortran;
pub mod modules;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use halyard_layout::{Abi, MODULES_LINK_NAME, Tree, fortran_link_name, link_name};
use halyard_settings::Settings;

const HELP: &str = "\
Usage: mpicc [OPTION]... FILE...
       mpicxx [OPTION]... FILE...
       mpifort [OPTION]... FILE...      (also mpif90 and mpif77)

Runs the C, C++ or Fortran compiler with Halyard's headers and libraries. Any
option not listed here is the compiler's. The first time that mpifort meets a
compiler, it compiles the modules mpi and mpi_f08 for it.

  -show                  Print the command, and do not run it
  -compile-info          The same, for compiling only
  -link-info             The same as -show
  -showme:compile        Print only the flags for compiling
  -showme:link           Print only the flags for linking
  -showme:incdirs, -showme:libdirs, -showme:libs, -showme:version
  -cc=COMMAND            Use this compiler (also -cxx=, HALYARD_CC, HALYARD_CXX)
  -fc=COMMAND            The same for Fortran (also -f90=, -f77=, HALYARD_FC)
  -mpi-abi               Build for the MPI standard ABI, not MPICH's
";

const FORTRAN_SUFFIXES: [&str; 8] = ["f", "for", "fpp", "ftn", "f90", "f95", "f03", "f08"];
const C_SUFFIXES: [&str; 4] = ["c", "cc", "cpp", "cxx"];

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

/// What a compiler must be told to build with Halyard.
struct Flags {
    /// Each begins with `-f`, and the user can turn it off with `-fno-`.
    options: Vec<&'static str>,
    include_directories: Vec<PathBuf>,
    /// The first has the shared libraries.
    library_directories: Vec<PathBuf>,
    libraries: Vec<&'static str>,
}

pub fn main(language: Language, arguments: &[OsString]) -> Result<u8> {
    let settings = Settings::from_env()?;
    let (mut compiler, overrides): (_, &[_]) = match language {
        Language::C => (settings.cc, &["cc", "cxx"]),
        Language::Cxx => (settings.cxx, &["cc", "cxx"]),
        Language::Fortran => (fortran::default_command(&settings), &["fc", "f90", "f77"]),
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
                Some((name, command)) if overrides.contains(&name) => compiler = command.to_owned(),
                _ => passed.push(argument.clone()),
            },
        }
    }

    let tree = crate::installation::find()?;
    let words = split(&compiler)?;
    let has_input = passed.iter().any(|word| word == "-" || !word.as_bytes().starts_with(b"-"));
    let mut flags = Flags::new(&tree, abi);
    if language == Language::Fortran {
        fortran::refuse_wrapper(&words)?;
        flags.libraries.insert(0, fortran_link_name(abi));
        if query.map_or(has_input, |query| query != "showme:version") {
            match flags.add_modules(&words, &tree, abi) {
                Ok(()) => {}
                // CMake takes whatever a query prints for flags, so the compiler's messages are left out.
                Err(error) if query.is_some() => eprintln!("mpifort: warning: {error}"),
                Err(error) => eprintln!("mpifort: warning: {error:#}"),
            }
        }
    }

    let mut command: Vec<OsString> = words.into_iter().map(Into::into).collect();
    // Build systems give the flags that they are shown to C compilers too, which object to Fortran's.
    let has_suffix = |suffixes: &[&str]| {
        let suffix = |word: &OsString| Some(Path::new(word).extension()?.to_str()?.to_lowercase());
        passed.iter().filter_map(suffix).any(|it| suffixes.contains(&it.as_str()))
    };
    let is_all_fortran = has_suffix(&FORTRAN_SUFFIXES) && !has_suffix(&C_SUFFIXES);
    flags.options.retain(|option| {
        let opposite = OsString::from(option.replacen("-f", "-fno-", 1));
        is_all_fortran && !command.contains(&opposite) && !passed.contains(&opposite)
    });
    let (compile, link) = (flags.compile(), flags.link());
    // A program may have a module `mpi` of its own, which must be found first.
    let (first, last) = if language == Language::Fortran { (&passed, &compile) } else { (&compile, &passed) };
    command.extend(first.iter().chain(last).cloned());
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
        Some(Some("incdirs")) => show(&flags.include_directories),
        Some(Some("libdirs")) => show(&flags.library_directories),
        Some(Some("libs")) => show(&flags.libraries),
        Some(Some("version")) => crate::print(&format!("Halyard {}\n", crate::VERSION)),
        Some(Some(other)) => bail!("-showme:{other} is not known; `--help` lists what is"),
        None => {
            let error = Command::new(&command[0]).args(&command[1..]).exec();
            bail!(
                "cannot run {compiler}: {}; install a compiler, or name one with -{}=COMMAND",
                crate::os::describe(&error),
                overrides[0]
            )
        }
    }
}

impl Flags {
    fn new(tree: &Tree, abi: Abi) -> Flags {
        Flags {
            options: Vec::new(),
            include_directories: vec![tree.headers(abi)],
            library_directories: vec![tree.libraries()],
            libraries: vec![link_name(abi)],
        }
    }

    /// Adds what depends on the Fortran compiler that `words` run.
    fn add_modules(&mut self, words: &[String], tree: &Tree, abi: Abi) -> Result<()> {
        // A compiler that is missing is reported when it is run.
        let Ok(compiler) = fortran::Compiler::identify(words) else { return Ok(()) };
        self.options.extend(compiler.flags());
        let directory = modules::find_or_compile(&compiler, tree, abi)?;
        // Before the headers' directory, which has the modules of the default compiler.
        self.include_directories.insert(0, directory.clone());
        self.library_directories.push(directory);
        // After the Fortran library, which has the same symbols under gfortran's names.
        self.libraries.insert(1, MODULES_LINK_NAME);
        Ok(())
    }

    fn compile(&self) -> Vec<OsString> {
        let directories = self.include_directories.iter().map(|directory| joined("-I", directory));
        directories.chain(self.options.iter().map(Into::into)).collect()
    }

    fn link(&self) -> Vec<OsString> {
        let shared = &self.library_directories[0];
        // A comma in the path would split `-Wl,`.
        let rpath = match shared.as_os_str().as_bytes().contains(&b',') {
            true => vec!["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), shared.into()],
            false => vec![joined("-Wl,-rpath,", shared)],
        };
        let directories = self.library_directories.iter().map(|directory| joined("-L", directory));
        directories.chain(rpath).chain(self.libraries.iter().map(|name| joined("-l", name))).collect()
    }
}

/// The words of a compiler's command. There is at least one.
pub fn split(command: &str) -> Result<Vec<String>> {
    let words = shlex::split(command).filter(|words| !words.is_empty());
    words.with_context(|| format!("{command:?} is not a command"))
}

fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    OsString::from_vec([flag.as_bytes(), value.as_ref().as_bytes()].concat())
}

fn show(words: &[impl AsRef<OsStr>]) -> Result<u8> {
    let quoted: Vec<_> = words.iter().map(|word| quote(&word.as_ref().to_string_lossy())).collect();
    crate::print(&(quoted.join(" ") + "\n"))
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
