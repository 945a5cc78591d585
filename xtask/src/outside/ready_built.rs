//! Programs that others built for the MPICH ABI: Intel's benchmarks, NetPIPE and ScaLAPACK's testers.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use halyard_harness::Outcome;

use super::Runner;
use crate::setup::Setup;
use crate::{Result, cache};

const LIMIT: Duration = Duration::from_secs(300);

pub fn imb(runner: &mut Runner) -> Result {
    const SWEEP: &[&str] = &["-iter", "3", "-msglog", "0:20"];
    const PROGRAMS: [(&str, &[&str]); 5] = [
        ("IMB-MPI1", SWEEP),
        ("IMB-NBC", SWEEP),
        ("IMB-P2P", &["-iter", "3", "-msglog", "0:20", "-pause", "0"]),
        (
            "IMB-MT",
            &[
                "-thread_level",
                "multiple",
                "-check",
                "true",
                "-warmup",
                "1",
                "-repeat",
                "3",
                "-count",
                "1,999,99999",
            ],
        ),
        ("IMB-RMA", SWEEP),
    ];
    let home = cache::entry("imb", "IMB-RMA", |directory| {
        cache::pip(directory, &["--no-deps", "intel-openmp"])?;
        // Copied, so that they do not find Intel's library beside themselves.
        for (name, _) in PROGRAMS {
            fs::copy(Setup::peer("intel")?.prefix.join("bin").join(name), directory.join(name))?;
        }
        Ok(())
    })?;
    for (name, arguments) in PROGRAMS {
        let tcp = runner.tcp.clone().filter(|_| name == "IMB-RMA");
        for setup in [runner.setup.clone()].into_iter().chain(tcp) {
            let transport = if setup.tcp { " over tcp" } else { "" };
            for ranks in [2, 4] {
                let job = setup.mpiexec(ranks).arg(home.join(name)).args(arguments).limit(LIMIT);
                let job = job.env("LD_LIBRARY_PATH", setup.library_path(&[home.join("lib")]));
                let job = job.env("OMP_NUM_THREADS", "2").env("OMP_WAIT_POLICY", "passive");
                let finished = |outcome: &Outcome| {
                    outcome.says("# Benchmarking") && !outcome.says("CHECK FAILED") && !outcome.says("rror")
                };
                runner.check(
                    &format!("{name}{transport}"),
                    &format!("{name} -n {ranks}{transport}"),
                    job,
                    finished,
                )?;
            }
        }
    }
    Ok(())
}

pub fn netpipe(runner: &mut Runner) -> Result {
    const PROGRAM: &str = "usr/bin/NPmpich2";
    let home = cache::entry("netpipe", PROGRAM, |directory| cache::debian(directory, &["netpipe-mpich2"]))?;
    for setup in [runner.setup.clone()].into_iter().chain(runner.tcp.clone()) {
        // Plain, with receives posted ahead, and with synchronous sends.
        for flags in ["-i", "-i -a", "-i -S"] {
            let job = setup.mpiexec(2).arg(home.join(PROGRAM)).args(["-n", "5"]).args(flags.split(' '));
            let label = format!("NPmpich2 {flags}{}", if setup.tcp { " over tcp" } else { "" });
            let intact =
                |outcome: &Outcome| outcome.says("Integrity check passed") && !outcome.says("failed");
            runner.check("NetPIPE", &label, job, intact)?;
        }
    }
    Ok(())
}

pub fn scalapack(runner: &mut Runner) -> Result {
    const PACKAGES: [&str; 7] = [
        "scalapack-mpi-test",
        "scalapack-test-common",
        "libscalapack-mpich2.2",
        "liblapack3",
        "libblas3",
        "libgfortran5",
        "libquadmath0",
    ];
    let home =
        cache::entry("scalapack", "usr/share/scalapack", |directory| cache::debian(directory, &PACKAGES))?;
    let lib = home.join(format!("usr/lib/{}-linux-gnu", env::consts::ARCH));
    let libraries: [PathBuf; 3] = [lib.clone(), lib.join("blas"), lib.join("lapack")];
    let inputs = home.join("usr/share/scalapack");
    let tester = |setup: &Setup, name, ranks| {
        let job = setup.mpiexec(ranks).arg(lib.join("scalapack/mpich-tests").join(name)).limit(LIMIT);
        job.env("LD_LIBRARY_PATH", setup.library_path(&libraries))
    };
    for (name, input) in [("xdlu", "LU.dat"), ("xdllt", "LLT.dat"), ("xdqr", "QR.dat"), ("xdinv", "INV.dat")]
    {
        // On 2 ranks the testers pass over the process grids that need 4.
        for ranks in [2, 4] {
            let job = tester(&runner.setup, name, ranks).file(input, fs::read(inputs.join(input))?);
            runner.check("ScaLAPACK", &format!("{name} -n {ranks}"), job, |outcome| {
                outcome.says("PASSED") && !outcome.says("FAILED") && outcome.says("END OF TESTS")
            })?;
        }
    }

    // Both call MPI through mpif.h too. The auxiliary tests are off, since the last one aborts on purpose.
    const CHOICES: &str = "'BLACS'\n6\n'unused'\n'T'\n'T'\n'T'\n'F'\n5\n'I' 'S' 'D' 'C' 'Z'\n0\n";
    for name in ["xFbtest", "xCbtest"] {
        let mut job = tester(&runner.setup, name, 4).file("bt.dat", CHOICES);
        for input in ["sdrv.dat", "bsbr.dat", "comb.dat"] {
            job = job.file(input, fs::read(inputs.join("BLACS").join(input))?);
        }
        runner.check("BLACS", &format!("{name} -n 4"), job, |outcome| {
            outcome.says("DOUBLE COMPLEX AMN TESTS") && outcome.says("THERE WERE NO FAILURES")
        })?;
    }
    Ok(())
}
