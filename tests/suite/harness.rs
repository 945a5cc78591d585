//! The other tests mean something only if the harness notices hangs and litter.

use std::time::Duration;

use halyard_harness::Job;

fn shell(script: &str) -> Job {
    Job::new("sh").args(["-c", script])
}

#[test]
fn a_job_that_hangs_is_ended_and_counts_as_no_success() {
    let outcome = Job::new("sleep").arg("600").limit(Duration::from_millis(50)).run();
    assert!(outcome.status.is_none() && !outcome.succeeded(), "{outcome}");
}

#[test]
fn a_process_in_another_session_and_a_temporary_file_are_found_left_behind() {
    let outcome = shell("touch \"$TMPDIR/litter\"; setsid sleep 60 &").run();
    outcome.assert_succeeded();
    let [process, file] = outcome.leftovers.as_slice() else { panic!("{outcome}") };
    assert!(process.contains("sleep") && file.ends_with("litter"), "{outcome}");
}

#[test]
fn a_job_gets_its_input_and_files_and_both_streams_are_kept() {
    let outcome = shell("cat; cat note >&2").input("ok\n").file("note", "hello").run();
    outcome.assert_ok().assert_left_nothing();
    assert_eq!(outcome.stderr, "hello");
}
