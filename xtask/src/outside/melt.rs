//! LAMMPS must print the same thermodynamics on Halyard as the same binary does on a peer.

use super::Runner;
use crate::setup::Setup;
use crate::{Result, lammps};

pub fn run(runner: &mut Runner) -> Result {
    let binary = lammps::binary()?;
    // The one peer that runs this binary at a usable speed when ranks outnumber cores.
    let peer = Setup::peer("intel")?;
    for ranks in [2, 4, 8] {
        let label = format!("lammps -n {ranks}");
        if !runner.wants(&label) {
            continue;
        }
        let reference = lammps::melt(&peer, ranks, &binary).run();
        let expected = lammps::thermodynamics(&reference.stdout);
        if expected.is_empty() || !reference.says("Intel(R) MPI") {
            return Err(format!("LAMMPS did not run on Intel MPI:\n{reference}").into());
        }
        let must_name = if runner.setup.is_halyard() { "Halyard" } else { "MPI" };
        runner.check("LAMMPS", &label, lammps::melt(&runner.setup, ranks, &binary), |outcome| {
            outcome.says(must_name) && lammps::thermodynamics(&outcome.stdout) == expected
        })?;
    }
    Ok(())
}
