//! Jobs over verbs: registrations, the locked-memory limit, and lost peers. `ci/verbs` runs them.

use std::env;
use std::thread::sleep;
use std::time::{Duration, Instant};

use halyard_harness::{Job, Mpi, Outcome, Running};

/// A waiting receiver learns of a loss within this time.
const NOTICE: Duration = Duration::from_secs(5);

/// Past the eager limit, so that it goes by RDMA.
const LARGE: usize = 40_000;

/// Two ranks of `probe`, each started through `wrapper`.
fn pair(wrapper: &[&str], probe: &str) -> Job {
    let mpi = Mpi::under_test();
    let job = mpi.mpiexec(2).env("HALYARD_BTL", "self,verbs").env("HALYARD_TCP_INTERFACES", "lo");
    job.args(wrapper).arg(mpi.compile(format!("probes/verbs/{probe}.c")))
}

fn transfers(wrapper: &[&str], mode: &str, bytes: usize, count: usize) -> Job {
    let job = pair(wrapper, "transfers").args([mode, &bytes.to_string(), &count.to_string()]);
    job.env("HALYARD_VERBS_COUNTERS", "on").limit(Duration::from_secs(300))
}

/// The named counters of the sender, then of the receiver.
#[track_caller]
fn counters<const N: usize>(outcome: &Outcome, names: [&str; N]) -> [[usize; N]; 2] {
    outcome.assert_ok();
    [0, 1].map(|rank| {
        let start = format!("halyard: rank {rank}: verbs: inline_sends=");
        let line =
            outcome.stderr.lines().find(|line| line.starts_with(&start)).expect("each rank prints counters");
        let count = |name| line.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        names.map(|name| count(name).expect("the counter exists").parse().unwrap())
    })
}

const REGISTRATIONS: [&str; 3] = ["registrations", "deregistrations", "most_registered"];

#[test]
fn by_default_nothing_stays_registered() {
    assert_eq!(counters(&transfers(&[], "plain", LARGE, 20).run(), REGISTRATIONS), [[20, 20, 1]; 2]);
}

#[test]
fn a_thousand_starts_of_a_persistent_request_register_once() {
    assert_eq!(counters(&transfers(&[], "persistent", LARGE, 1000).run(), REGISTRATIONS), [[1, 1, 1]; 2]);
}

#[test]
fn a_thousand_transfers_from_alloc_mem_register_once() {
    assert_eq!(counters(&transfers(&[], "alloc_mem", LARGE, 1000).run(), REGISTRATIONS), [[1, 1, 1]; 2]);
}

#[test]
fn an_info_key_keeps_the_registration_of_the_source_or_of_the_destination() {
    let made = |key| counters(&transfers(&[], key, LARGE, 20).run(), ["registrations"]);
    assert_eq!(made("halyard_keep_send_registrations"), [[1], [20]]);
    assert_eq!(made("halyard_keep_receive_registrations"), [[20], [1]]);
}

#[test]
fn a_message_of_64_mib_arrives_without_a_copy() {
    let [[sent], [received]] = counters(&transfers(&[], "plain", 64 << 20, 1).run(), ["copied_bytes"]);
    assert!(
        sent.max(received) < 256,
        "{sent} and {received} bytes were copied, more than control messages hold"
    );
}

/// A wrapper that sets `ulimit -l`, and takes away root's right to ignore it.
fn locking_at_most(limit: &str) -> Vec<&str> {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    let powerless: &[&str] = if is_root { &["setpriv", "--bounding-set=-ipc_lock"] } else { &[] };
    [&["prlimit", limit], powerless].concat()
}

#[test]
fn memory_that_cannot_be_locked_is_copied_and_the_remedy_is_told_once() {
    let outcome = transfers(&locking_at_most("--memlock=400000"), "plain", 1 << 20, 3).run();
    let [[sent], [received]] = counters(&outcome, ["copied_bytes"]);
    assert!(sent.min(received) >= 3 << 20);
    let advice = |line: &&str| line.contains("rank 0") && line.contains("ulimit -l unlimited");
    assert_eq!(outcome.stderr.lines().filter(advice).count(), 1, "{}", outcome.stderr);
}

#[test]
fn a_limit_too_low_for_one_peer_is_an_error_with_the_remedy() {
    let outcome = transfers(&locking_at_most("--memlock=4096"), "plain", 8, 1).run();
    outcome.assert_failed().assert_says("ulimit -l unlimited");
}

#[test]
fn a_device_that_does_not_exist_is_an_error_that_names_it() {
    let outcome = transfers(&[], "plain", 8, 1).env("HALYARD_VERBS_DEVICE", "absent0").run();
    outcome.assert_failed().assert_says("`absent0` is no usable port");
}

#[test]
fn info_shows_the_port() {
    Mpi::under_test().command("halyard").arg("info").run().assert_succeeded().assert_says(", GID ");
}

/// A job whose rank 0 waits for rank 1, and the process ids of the two.
fn waiting(mode: &str) -> (Running, u32, u32) {
    // The shell outlives its rank and keeps the launcher from noticing anything.
    let mut job = pair(&["sh", "-c", r#""$@" || exec sleep 100"#, "sh"], "waiting").arg(mode).spawn();
    let [receiver, sender] = ["receiver is ", "sender is "].map(|words| {
        let output = job.wait_for(words);
        output.lines().find_map(|line| line.strip_prefix(words)).unwrap().parse().unwrap()
    });
    (job, receiver, sender)
}

#[track_caller]
fn assert_notices_the_loss(mut job: Running) {
    let start = Instant::now();
    let said = job.wait_for("the receive failed");
    assert!(start.elapsed() < NOTICE, "it took {:?}", start.elapsed());
    assert!(said.contains("rank 1") && said.contains("over verbs"), "{said}");
    job.finish().assert_failed();
}

#[test]
fn a_waiting_receiver_learns_of_a_killed_peer() {
    let (job, _, sender) = waiting("connected");
    assert!(job.signal(sender, libc::SIGKILL));
    assert_notices_the_loss(job);
}

#[test]
fn a_waiting_receiver_learns_of_a_peer_killed_before_they_ever_talked() {
    let (job, receiver, sender) = waiting("unconnected");
    assert!(job.signal(sender, libc::SIGKILL) && job.signal(receiver, libc::SIGUSR1));
    assert_notices_the_loss(job);
}

/// `VERBS_TEST_CUT` is a shell command that cuts rank 1's link. `ci/verbs` mends it afterwards.
#[test]
fn a_waiting_receiver_learns_of_a_cut_link() {
    let cut = env::var("VERBS_TEST_CUT").expect("VERBS_TEST_CUT is set");
    let (job, ..) = waiting("connected");
    Job::new("sh").arg("-c").arg(cut).run().assert_succeeded();
    assert_notices_the_loss(job);
}

#[test]
fn a_peer_that_is_stopped_or_computing_is_not_declared_dead() {
    let cases = [("connected", false), ("connected", true), ("unconnected", false), ("unconnected", true)];
    let jobs = cases.map(|(mode, stopped)| {
        let (job, receiver, sender) = waiting(mode);
        assert!(!stopped || job.signal(sender, libc::SIGSTOP));
        assert!(job.signal(receiver, libc::SIGUSR1));
        (job, sender)
    });
    sleep(3 * NOTICE);
    for (job, sender) in jobs {
        assert!(job.signal(sender, libc::SIGCONT) && job.signal(sender, libc::SIGUSR1));
        job.finish().assert_ok();
    }
}
