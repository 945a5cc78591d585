//! Generates `docs/calls.md`.

use crate::{Call, MPI_VERSION, Support, calls};

/// The page that lists which calls work.
pub fn manual() -> String {
    let calls = calls();
    let (version, subversion) = MPI_VERSION;
    let mut summary = String::new();
    let mut sections = String::new();
    for family in calls.chunk_by(|a, b| a.family == b.family) {
        let title = family[0].family;
        let working = family.iter().filter(|call| call.support == Support::Works).count();
        summary += &format!("| {title} | {working} | {} |\n", family.len() - working);
        sections += &format!("\n## {title}\n");
        for (label, support) in [
            ("Works", Support::Works),
            ("Missing, refuses", Support::Refuses),
            ("Missing, not exported", Support::Absent),
        ] {
            sections.extend(paragraph(label, family.iter().filter(|call| call.support == support)));
        }
    }
    format!(
        "# MPI calls

<!-- Generated from shim/table/calls by `cargo run -p halyard-table > docs/calls.md`. -->

Halyard reports MPI {version}.{subversion}, and exports these calls, each also under its `PMPI_` name.
[Open MPI's interface](programs.md#open-mpis-interface) reports 3.1, and lacks the calls that end in `_c` and MPICH's
extensions. It alone has the last family and `MPIX_Query_rocm_support`.
[Fortran](fortran.md) has each working call that the standard gives it.

A missing call of MPI 3.1 is exported all the same, because many programs bind every symbol at load. It
raises `MPI_ERR_UNSUPPORTED_OPERATION` and names itself; in the tools interface it returns
`MPI_T_ERR_NOT_SUPPORTED`. So are MPICH's calls on GPU streams. A missing newer call is not exported, so a
program that probes for it falls back.

| Family | Work | Missing |
|---|--:|--:|
{summary}{sections}"
    )
}

fn paragraph<'a>(label: &str, calls: impl Iterator<Item = &'a Call>) -> Option<String> {
    let names: Vec<_> = calls.map(|call| format!("`{}`", call.name)).collect();
    let lines: Vec<_> = names.chunks(4).map(|line| line.join(", ")).collect();
    (!lines.is_empty()).then(|| format!("\n**{label}:**\n{}\n", lines.join(",\n")))
}
