//! Which Fortran compiler a command runs.

use std::ffi::OsString;
use std::hash::{Hash, Hasher};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt};

use anyhow::{Result, anyhow, ensure};
use halyard_layout::FORTRAN_WRAPPERS;
use halyard_settings::Settings;

/// A Fortran compiler. Two with the same hash write the same module files.
pub struct Compiler {
    /// The command without the compiler's flags. It works in any directory.
    words: Vec<OsString>,
    /// The last program in the command; any before it is a launcher, such as `ccache`.
    program: PathBuf,
    /// What it answers to `--version`. Its file says too little, since that may be a script.
    version: String,
}

/// The command that `mpifort` runs unless an option names another.
pub fn default_command(settings: &Settings) -> String {
    // CMake puts the path of its own compiler in MPICH_FC while it asks for the flags.
    let quoted = |text: String| match Path::new(&text).is_file() {
        true => super::quote(&text),
        false => text,
    };
    let is_compiler =
        |command: &String| super::split(command).is_ok_and(|words| refuse_wrapper(&words).is_ok());
    let inherited = env::var("MPICH_FC").ok().filter(|_| env::var_os("HALYARD_FC").is_none());
    inherited.map(quoted).filter(is_compiler).unwrap_or_else(|| settings.fc.clone())
}

/// A wrapper that is told to run itself would never end.
pub fn refuse_wrapper(words: &[String]) -> Result<()> {
    let is_wrapper = |word: &&String| {
        let name = word.rsplit('/').next().and_then(|name| name.split('.').next());
        !word.starts_with('-') && name.is_some_and(|name| FORTRAN_WRAPPERS.contains(&name))
    };
    let wrapper = words.iter().find(is_wrapper);
    ensure!(
        wrapper.is_none(),
        "the Fortran compiler cannot be {}, which is a wrapper; name a compiler, such as gfortran",
        words.join(" ")
    );
    Ok(())
}

impl Compiler {
    /// The compiler that the command `words` runs.
    pub fn identify(words: &[String]) -> Result<Compiler> {
        refuse_wrapper(words)?;
        let find = |word: &String| path::absolute(which::which(word).ok()?).ok();
        let programs: Vec<_> = words.iter().map(find).collect();
        // The value of a compiler's flag may happen to name a program, as in `-I test`.
        let is_value =
            |index: usize| index > 0 && ["-I", "-J", "-L", "-x"].contains(&words[index - 1].as_str());
        let last = (0..words.len()).rfind(|&index| programs[index].is_some() && !is_value(index));
        let last = last
            .filter(|_| programs[0].is_some())
            .ok_or_else(|| anyhow!("there is no program {}", words[0]))?;
        // Flags such as -std=f95 or -fdefault-integer-8 are meant for the user's code, and would spoil ours.
        let end = (last..words.len()).find(|&index| words[index].starts_with('-')).unwrap_or(words.len());
        let kept = words[..end].iter().zip(&programs);
        let mut compiler = Compiler {
            words: kept.map(|(word, path)| path.clone().map_or(word.into(), Into::into)).collect(),
            program: programs[last].clone().unwrap_or_default(),
            version: String::new(),
        };
        let output = compiler.command().arg("--version").env("LC_ALL", "C").output();
        let output =
            output.map_err(|error| anyhow!("cannot run {compiler}: {}", crate::os::describe(&error)))?;
        // A launcher's remarks on stderr may differ from one run to the next.
        let answer = if output.stdout.is_empty() { output.stderr } else { output.stdout };
        compiler.version = String::from_utf8_lossy(&answer).trim().into();
        Ok(compiler)
    }

    /// Runs it, with none of the user's flags or input.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(Stdio::null());
        command
    }

    /// The line in which it names itself.
    pub fn title(&self) -> &str {
        self.version.lines().next().unwrap_or_default()
    }

    /// The flags that it needs for MPI programs.
    pub fn flags(&self) -> &'static [&'static str] {
        // Calls through mpif.h pass buffers of several types to one procedure, which gfortran refuses since
        // version 10. The flag leaves explicit interfaces, and so the modules, as strict as they were.
        if gfortran_version(self.title()) >= Some(10) { &["-fallow-argument-mismatch"] } else { &[] }
    }
}

impl Hash for Compiler {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        // A cross-compiler has the same version, and `f95` is the same compiler as `gfortran`.
        (self.program.canonicalize().ok(), &self.version).hash(hasher);
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.program.display().fmt(f)
    }
}

/// The major version in a title such as `GNU Fortran (Debian 12.2.0-14) 12.2.0`.
fn gfortran_version(title: &str) -> Option<u32> {
    let mut after_brackets = title.strip_prefix("GNU Fortran ")?.split(") ").skip(1);
    after_brackets.find_map(|text| text.split_once('.')?.0.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::gfortran_version;

    #[test]
    fn gfortrans_version_follows_the_name_of_its_package() {
        for (title, version) in [
            ("GNU Fortran (Debian 12.2.0-14+deb12u1) 12.2.0", Some(12)),
            ("GNU Fortran (GCC) 8.5.0 20210514 (Red Hat 8.5.0-22)", Some(8)),
            ("GNU Fortran (crosstool-NG 1.24 (x) y) 10.3.0", Some(10)),
            ("Debian flang-new version 19.1.7 (3~deb12u1)", None),
        ] {
            assert_eq!(gfortran_version(title), version, "{title}");
        }
    }
}
