//! `cargo xtask probes`: how a job ends, waits and grows, beside the limits that Halyard promises.

use std::ffi::OsStr;
use std::time::{Duration, SystemTime};

use halyard_harness::{Job, Mpi, Outcome, install};
use lexopt::Arg::Long;
use lexopt::Parser;

use crate::{Result, table};

pub const HELP: &str = "\
usage: cargo xtask probes [--prefix DIR]

Runs the programs of mpi-tests/probes that kill a rank, deadlock, flood a receiver, wait, lack CMA
or /dev/shm, and measure memory and its growth. Prints each figure beside its limit, and fails if
one is past it.
It needs a quiet machine, and `unshare` with user namespaces for the small /dev/shm.

  --prefix DIR     use this installation of Halyard instead of building one";

const SMALL_SHM: &str = "mount -t tmpfs -o size=4m tmpfs /dev/shm && exec \"$@\"";

struct Probes {
    mpi: Mpi,
    rows: Vec<Vec<String>>,
}

pub fn run(mut parser: Parser) -> Result {
    let mut prefix = None;
    while let Some(argument) = parser.next()? {
        match argument {
            Long("prefix") => prefix = Some(std::fs::canonicalize(parser.value()?)?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let prefix = prefix.map_or_else(|| install("release", false), Ok)?;
    let heading = ["Probe", "Measure", "Figure", "Limit", "Verdict"].map(String::from).to_vec();
    let mut probes = Probes { mpi: Mpi::installed(prefix), rows: vec![heading] };
    for btl in ["shm", "tcp"] {
        probes.endings(btl);
        probes.load(btl);
        probes.growth(btl);
    }
    probes.scarcity();
    probes.memory();
    probes.start_and_end();
    print!("{}", table::markdown(&probes.rows));
    match probes.rows.iter().filter(|row| row[4] == "MISS").count() {
        0 => Ok(()),
        misses => Err(format!("{misses} probes missed").into()),
    }
}

/// The number after `label` on a line of the job's output.
fn figure(outcome: &Outcome, label: &str) -> Option<f64> {
    outcome.stdout.lines().find_map(|line| line.strip_prefix(label)?.trim().parse().ok())
}

fn is_ok(outcome: &Outcome) -> bool {
    outcome.succeeded() && outcome.stdout.lines().any(|line| line == "ok")
}

impl Probes {
    fn job(&self, btl: &str, ranks: usize, before: &[&OsStr], probe: &str) -> Job {
        let job = self.mpi.mpiexec(ranks).limit(Duration::from_secs(300));
        let job = job.env("HALYARD_BTL", format!("self,{btl}")).env("HALYARD_TCP_INTERFACES", "lo");
        job.args(before).arg(self.mpi.compile_with(format!("probes/{probe}.c"), &["-O2"]))
    }

    fn note(&mut self, probe: &str, measure: &str, figure: Option<f64>, limit: f64) {
        let verdict = if figure.is_some_and(|figure| figure <= limit) { "ok" } else { "MISS" };
        let shown = |number: f64| ((number * 1000.0).round() / 1000.0).to_string();
        let row = [probe, measure, &figure.map_or("failed".into(), shown), &shown(limit), verdict];
        self.rows.push(row.map(String::from).to_vec());
    }

    fn note_figures(&mut self, probe: &str, outcome: &Outcome, limits: &[(&str, f64)]) {
        for &(label, limit) in limits {
            self.note(probe, label, figure(outcome, label).filter(|_| is_ok(outcome)), limit);
        }
    }

    fn check(&mut self, probe: &str, measure: &str, holds: bool) {
        self.rows
            .push([probe, measure, "", "", if holds { "ok" } else { "MISS" }].map(String::from).to_vec());
    }

    fn endings(&mut self, btl: &str) {
        let killed = self.job(btl, 3, &[], "killed").run();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let is_clean = !killed.succeeded() && killed.says("rank 1 was killed") && killed.leftovers.is_empty();
        let delay = figure(&killed, "dying at").filter(|_| is_clean).map(|death| now - death);
        self.note(&format!("killed, {btl}"), "seconds from death to a clean end", delay, 1.0);
        let kept = self.job(btl, 3, &["--keep-going".as_ref()], "killed").run();
        self.check(&format!("killed, {btl}"), "survivors talk under --keep-going", kept.says("can talk"));

        let stuck = self.job(btl, 2, &[], "deadlock").limit(Duration::from_secs(20)).run();
        let seconds = stuck.says("mpiexec: deadlock").then_some(stuck.elapsed.as_secs_f64());
        self.note(&format!("deadlock, {btl}"), "seconds until diagnosed", seconds, 5.0);
    }

    fn load(&mut self, btl: &str) {
        for (name, arguments) in [("flood", &[][..]), ("flood test", &["test"])] {
            let flood = self.job(btl, 2, &[], "flood").args(arguments).run();
            let peaks = figure(&flood, "peak_rss_mib").zip(figure(&flood, "sender_peak_rss_mib"));
            let peak = peaks.filter(|_| is_ok(&flood)).map(|(receiver, sender)| receiver.max(sender));
            self.note(&format!("{name}, {btl}"), "peak MiB", peak, 256.0);
        }
        let idle = self.job(btl, 2, &[], "idle").run();
        let used = figure(&idle, "cpu_seconds").filter(|_| is_ok(&idle));
        self.note(&format!("idle, {btl}"), "CPU-seconds in a wait of 3 s", used, 0.1);
    }

    fn growth(&mut self, btl: &str) {
        let cases = [
            ("buffered", "grown_mib", 32.0),
            ("ahead", "grown_mib", 110.0),
            ("ahead_empty", "grown_mib", 110.0),
            ("ahead_collective", "grown_mib", 110.0),
            ("left_messages", "grown_mib", 16.0),
            ("fresh_tags", "grown_mib", 16.0),
            ("polls", "poll_ratio", 3.0),
        ];
        for (case, label, limit) in cases {
            let outcome = self.job(btl, 3, &[], "growth").arg(case).run();
            self.note_figures(&format!("growth {case}, {btl}"), &outcome, &[(label, limit)]);
        }
        let limits = [
            ("idle_poll_ratio", 2.0),
            ("idle_lock_ratio", 2.0),
            ("outstanding_ratio", 4.0),
            ("attached_ratio", 3.0),
            ("kept_mib", 40.0),
        ];
        self.note_figures(&format!("windows, {btl}"), &self.job(btl, 2, &[], "windows").run(), &limits);
        self.note_figures(
            &format!("closing, {btl}"),
            &self.job(btl, 2, &[], "closing").run(),
            &[("wakeups", 100.0)],
        );
    }

    fn start_and_end(&mut self) {
        let seconds = |ranks| {
            let outcome = self.job("shm,tcp", ranks, &[], "nothing").run();
            is_ok(&outcome).then_some(outcome.elapsed.as_secs_f64())
        };
        let (few, many) = (seconds(256), seconds(1024));
        self.note("nothing, 1,024 ranks", "seconds", many, 3.0);
        self.note(
            "nothing, 1,024 ranks",
            "times as long as 256",
            many.zip(few).map(|(many, few)| many / few),
            7.0,
        );
    }

    fn scarcity(&mut self) {
        let wrapped = self.job("shm", 3, &[], "growth").arg("wrapped_tag").run();
        self.check("growth wrapped_tag", "a pending collective outlasts 2^24 others", is_ok(&wrapped));
        let nocma = self.mpi.compile("probes/nocma.c");
        let denied = self.job("shm", 8, &[nocma.as_os_str()], "exchange").run();
        self.check("exchange", "with CMA denied", is_ok(&denied));
        let cramped = Job::new("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c", SMALL_SHM, "sh"])
            .arg(self.mpi.prefix().join("bin/mpiexec"))
            .args(["-n", "8"])
            .arg(self.mpi.compile_with("probes/exchange.c", &["-O2"]))
            .env_remove("LD_LIBRARY_PATH");
        self.check("exchange", "with a /dev/shm of 4 MiB", is_ok(&cramped.run()));
    }

    fn memory(&mut self) {
        for (ranks, limit) in [(32, 3.0), (256, 6.0)] {
            let outcome = self.job("shm,tcp", ranks, &[], "pss").run();
            let size = figure(&outcome, "pss_mib").filter(|_| is_ok(&outcome));
            self.note(&format!("pss, {ranks} ranks"), "MiB a rank", size, limit);
        }
    }
}
