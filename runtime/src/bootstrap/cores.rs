//! How many cores this host's ranks share, when the launcher does not say.

use halyard_host::system::parent_of;
use halyard_host::topology::{self, CpuSet};

/// The variables that tell a process which rank it is. A wrapper has them too, and the launcher does not.
const RANK_VARIABLES: [&[u8]; 3] = [b"PMI_RANK=", b"PMI_ID=", b"PMIX_RANK="];

/// The number of CPUs in the launcher's affinity mask, or the cgroup's quota if that is less. This rank's own mask
/// would not do, because the launcher may have pinned it to a few.
pub(super) fn usable() -> usize {
    let in_mask_of = |pid| CpuSet::allowed_for(pid).len();
    let own = in_mask_of(std::process::id());
    match topology::usable_cpus() {
        quota if quota < own => quota,
        _ => own.max(in_mask_of(launcher_from(std::os::unix::process::parent_id()))),
    }
}

/// The first of `pid` and its ancestors that is not a rank's wrapper.
fn launcher_from(mut pid: u32) -> u32 {
    while has_rank(pid)
        && let Some(parent) = parent_of(pid)
    {
        pid = parent;
    }
    pid
}

fn has_rank(pid: u32) -> bool {
    let variables = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    variables.split(|&byte| byte == 0).any(|entry| RANK_VARIABLES.iter().any(|name| entry.starts_with(name)))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_launcher_is_found_behind_two_wrappers() {
        let mut outer = Command::new("sh");
        outer.args(["-c", "sh -c 'echo $$; read line'; true"]).env("PMI_RANK", "0");
        let mut outer = outer.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let inner = BufReader::new(outer.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        assert_eq!(launcher_from(inner.parse().unwrap()), std::process::id());
        outer.wait().unwrap();
    }
}
