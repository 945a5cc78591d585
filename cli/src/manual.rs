//! Help, the man page and the page of settings, all made from the tables they describe.

use std::ffi::OsString;

use anyhow::{Result, anyhow};
use halyard_settings::VARIABLES;

use crate::Usage;
use crate::mpiexec::flags::{FLAGS, Flag};
use crate::text::wrap;

const SYNOPSIS: &str = "[OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...";
const DESCRIPTION: &str = "Starts the ranks of an MPI job, on this host or on many, and waits for them. Their output \
    is passed on by whole lines, input goes to rank 0, and signals go to all. When a rank fails, it is named \
    and the others are ended. Programs separated by a colon form one job.";
const EXIT_STATUS: &str = "The exit status is 0 if every rank succeeded. Otherwise it is the first failure's: the rank's \
    own status, the code given to MPI_Abort, or 128 plus the number of a signal. It is 1 for a deadlock, a lost \
    host or a wrong setting, 2 for a mistake in the options, 124 if the time limit ran out, 126 if the program \
    cannot be run, and 127 if it was not found.";

fn heading(flag: &Flag) -> String {
    format!("{} {}", flag.names.join(", "), flag.values.join(" ")).trim_end().to_owned()
}

pub fn mpiexec_help() -> String {
    let options: String =
        FLAGS.iter().map(|flag| format!("  {}\n{}", heading(flag), wrap(flag.help, 8))).collect();
    format!(
        "Usage: mpiexec {SYNOPSIS}\n\n{}\nOptions, with one dash or two:\n{options}  -h, --help\n  -V, --version\n\n{}",
        wrap(DESCRIPTION, 0),
        wrap(EXIT_STATUS, 0)
    )
}

fn man_page() -> String {
    let roff = |text: &str| text.replace('-', "\\-").replace('`', "");
    let item = |name: &str, help: &str| format!(".TP\n\\fB{}\\fR\n{}\n", roff(name), roff(help));
    let options: String = FLAGS.iter().map(|flag| item(&heading(flag), flag.help)).collect();
    let variables: String = VARIABLES.iter().map(|variable| item(variable.name, variable.help)).collect();
    format!(
        ".TH MPIEXEC 1 \"\" \"Halyard {}\"\n.SH NAME\nmpiexec, mpirun \\- run an MPI job\n\
         .SH SYNOPSIS\n.B mpiexec\n{SYNOPSIS}\n.SH DESCRIPTION\n{DESCRIPTION}\n\
         .SH OPTIONS\nEach may be typed with one dash or two.\n{options}\
         .SH ENVIRONMENT\nEach rank finds its rank in PMI_RANK, and their number in PMI_SIZE. It also gets \
         Open MPI's OMPI_COMM_WORLD_RANK, _SIZE, _LOCAL_RANK, _LOCAL_SIZE and _NODE_RANK, and OMPI_UNIVERSE_SIZE.\n{variables}\
         .SH EXIT STATUS\n{EXIT_STATUS}\n.SH EXAMPLES\n.nf\nmpiexec \\-n 4 ./solver input.dat\n\
         mpiexec \\-hostfile hosts \\-n 1 ./manager : \\-n 15 ./worker\n.fi\n\
         .SH SEE ALSO\nhalyard \\-\\-help, mpicc \\-\\-help\n",
        crate::VERSION
    )
}

fn settings_page() -> String {
    let row = |variable: &halyard_settings::Variable| {
        let default =
            if variable.default.is_empty() { "unset".to_owned() } else { format!("`{}`", variable.default) };
        format!("| `{}` | {} | {default} | {} |\n", variable.name, variable.expected, variable.help)
    };
    format!(
        "# Settings\n\n<!-- Written by `halyard manual settings` from settings/src/table.rs. -->\n\n\
         Halyard is set up through environment variables, which `mpiexec` passes to every rank. An empty one\n\
         counts as unset. `halyard info` shows the values in force.\n\n\
         A malformed value stops the job with a message that names it, and so does a name that is close to\n\
         one of these. Any other `HALYARD_*` name gets a warning.\n\n\
         | Variable | Value | Default | Meaning |\n|---|---|---|---|\n{}",
        VARIABLES.iter().map(row).collect::<String>()
    )
}

/// `halyard manual PAGE`.
pub fn page(arguments: &[OsString]) -> Result<u8> {
    match arguments {
        [page] if page == "mpiexec" => crate::print(&man_page()),
        [page] if page == "settings" => crate::print(&settings_page()),
        _ => Err(Usage::from(anyhow!("name one page: mpiexec or settings")).into()),
    }
}
