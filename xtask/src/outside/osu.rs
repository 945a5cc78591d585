//! The OSU benchmarks, at every size, with their data checks on.

use halyard_harness::Outcome;

use super::Runner;
use crate::{Result, cache, setup};

/// These refuse to run on fewer than two hosts.
const MANY_HOSTS: [&str; 2] = ["osu_bw_fan_in", "osu_bw_fan_out"];
/// `osu_fop_latency` has a check too, but it fails on MPICH, MVAPICH and Intel MPI alike.
const CHECKED_ONE_SIDED: [&str; 2] = ["osu_acc_latency", "osu_cas_latency"];
const FEW_ITERATIONS: [&str; 4] = ["-i", "2", "-x", "1"];

pub fn run(runner: &mut Runner) -> Result {
    for program in cache::files(&setup::osu()?)? {
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if MANY_HOSTS.contains(&name.as_str()) {
            continue;
        }
        let kind = Kind::of(&name);
        let tcp = runner.tcp.clone().filter(|_| matches!(kind, Kind::OneSided | Kind::PointToPoint));
        for setup in [runner.setup.clone()].into_iter().chain(tcp) {
            for &ranks in kind.rank_counts(&name) {
                let transport = if setup.tcp { " over tcp" } else { "" };
                let arguments = kind.arguments(&name, ranks);
                let checked = arguments.contains(&"-c") && !name.contains("barrier");
                let job = setup.mpiexec(ranks).arg(&program).args(arguments).file("pair", "0, 1\n1, 0\n");
                let (row, label) =
                    (format!("OSU {}{transport}", kind.name()), format!("{name} -n {ranks}{transport}"));
                runner.check(&row, &label, job, |outcome| looks_right(outcome, checked))?;
            }
        }
    }
    Ok(())
}

/// A failed check does not always reach the exit status.
fn looks_right(outcome: &Outcome, checked: bool) -> bool {
    let output = outcome.stdout.to_lowercase();
    output.contains("# osu") && !output.contains("fail") && (output.contains("pass") || !checked)
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    StartUp,
    PointToPoint,
    OneSided,
    Collective,
}

impl Kind {
    fn of(program: &str) -> Kind {
        match program.split('_').nth(1).unwrap_or_default() {
            "hello" | "init" => Kind::StartUp,
            "latency" | "bw" | "bibw" | "mbw" | "multi" => Kind::PointToPoint,
            "put" | "get" | "acc" | "cas" | "fop" => Kind::OneSided,
            _ => Kind::Collective,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Kind::StartUp => "start-up",
            Kind::PointToPoint => "point-to-point",
            Kind::OneSided => "one-sided",
            Kind::Collective => "collectives",
        }
    }

    fn rank_counts(self, program: &str) -> &'static [usize] {
        match (self, program) {
            (Kind::StartUp, _) => &[8, 64],
            (Kind::Collective, _) | (_, "osu_mbw_mr" | "osu_multi_lat") => &[2, 4],
            _ => &[2],
        }
    }

    fn arguments(self, program: &str, ranks: usize) -> Vec<&'static str> {
        let particular: &[&str] = match self {
            Kind::StartUp => return Vec::new(),
            Kind::OneSided if !CHECKED_ONE_SIDED.contains(&program) => return FEW_ITERATIONS.to_vec(),
            Kind::OneSided => return [&FEW_ITERATIONS[..], &["-c"]].concat(),
            _ if program == "osu_latency_mt" => &["-t", "2:2"],
            // Checking 64 buffers of every size takes the benchmark itself half a minute.
            _ if program.contains("bw") => &["-W", "8"],
            // The default neighbourhood, a ring, needs three ranks.
            _ if program.contains("neighbor") && ranks == 2 => &["-N", "graph:pair"],
            _ => &[],
        };
        [&FEW_ITERATIONS[..], &["-c", "-u", "1"], particular].concat()
    }
}
