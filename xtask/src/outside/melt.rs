//! LAMMPS must print the same thermodynamics on Halyard as the same binary does on a peer.

use halyard_harness::{Job, Outcome};

use super::Runner;
use crate::environment::Environment;
use crate::setup::Setup;
use crate::{Result, lammps};

const RANKS: [usize; 3] = [2, 4, 8];

/// The wheel, which was built for MPICH.
pub fn run(runner: &mut Runner) -> Result {
    let binary = lammps::binary()?;
    // The one peer that runs this binary at a usable speed when ranks outnumber cores.
    let peer = Setup::peer("intel")?;
    for ranks in RANKS {
        let label = format!("lammps -n {ranks}");
        if !runner.wants(&label) {
            continue;
        }
        let melt = |setup: &Setup| lammps::melt(setup.mpiexec(ranks).arg(&binary));
        let agrees = agrees_with(melt(&peer), "Intel(R) MPI")?;
        let must_name = if runner.setup.is_halyard() { "Halyard" } else { "MPI" };
        runner.check("LAMMPS", &label, melt(&runner.setup), |outcome| {
            outcome.says(must_name) && agrees(outcome)
        })?;
    }
    Ok(())
}

/// A build for Open MPI.
pub fn in_environment(runner: &mut Runner, environment: &Environment) -> Result {
    let peer = Setup::peer("openmpi")?;
    for ranks in RANKS {
        let label = format!("lammps -n {ranks}");
        if !runner.wants(&format!("{label}{}", environment.suffix)) {
            continue;
        }
        let melt = |setup: &Setup| environment.start(setup, ranks, "bin/lmp").map(lammps::melt);
        let agrees = agrees_with(melt(&peer)?, "Open MPI")?;
        runner.check_in(environment, "LAMMPS", &label, melt(&runner.setup)?, |outcome| {
            outcome.says(&format!("on {ranks} procs")) && agrees(outcome)
        })?;
    }
    Ok(())
}

/// Runs `reference` on the MPI that calls itself `peer`, and returns a test for the same results.
fn agrees_with(reference: Job, peer: &str) -> Result<impl Fn(&Outcome) -> bool + use<>> {
    let reference = reference.run();
    let expected = lammps::thermodynamics(&reference.stdout);
    if expected.is_empty() || !reference.stdout.contains(peer) {
        return Err(format!("LAMMPS did not run on {peer}:\n{reference}").into());
    }
    Ok(move |outcome: &Outcome| lammps::thermodynamics(&outcome.stdout) == expected)
}
