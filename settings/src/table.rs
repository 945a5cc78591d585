//! Every `HALYARD_*` variable: `NAME field: Type = "default", "help";`
//!
//! A default is written as a user would write it. An `Option` is `None` when the text is empty.

use std::time::Duration;

use halyard_host::tuning::Tuning;

use crate::value::{Names, Silence, Transports, Window};

crate::declare! {
    HALYARD_BTL btl: Transports = "self,shm,tcp,verbs", "The transports that may be used. The best one is chosen for each peer.";
    HALYARD_TUNING tuning: Option<Tuning> = "", "How shared memory is used, by the family of processors that it suits. It changes speed and never a result. Unset, the processor decides.";
    HALYARD_HUGE_PAGES huge_pages: bool = "on", "Gives huge pages to buffers that carry many large messages within a host, which speeds those up and adds at most 16 MiB to a rank.";
    HALYARD_SHM_REQUESTS shm_requests: bool = "off", "Makes nonblocking and persistent collectives use shared memory wherever blocking ones do. One at a time is then faster, but each waits for those before it, and overlaps less with computation. All ranks must agree on it.";
    HALYARD_TCP_INTERFACES tcp_interfaces: Option<Names> = "", "The interfaces that TCP may use, by name (`eth0`) or subnet (`10.1.0.0/16`). Unset, all are tried.";
    HALYARD_TCP_TIMEOUT tcp_timeout: Silence = "10", "The seconds, from 2 to 3600, after which a host that answers nothing over TCP is lost. A stopped or computing process is never lost.";
    HALYARD_VERBS_DEVICE verbs_device: Option<Names> = "", "The RDMA device to use, such as `mlx5_0`, or `mlx5_0:2` for its second port. Ranks take the entries of a list in turn. Unset, the fastest active port is used.";
    HALYARD_VERBS_GID_INDEX verbs_gid_index: Option<u8> = "", "The entry of the port's GID table to use. Unset, a routable RoCE v2 address is preferred.";
    HALYARD_VERBS_WINDOW verbs_window: Window = "32", "The messages that may be in flight to and from each peer over verbs. Each takes 16 KiB of locked memory.";
    HALYARD_VERBS_COUNTERS verbs_counters: bool = "off", "Makes each rank print its counts of work requests, completions, copies and registrations in `MPI_Finalize`.";
    HALYARD_DEADLOCK deadlock: bool = "on", "Makes `mpiexec` explain a deadlock and end the job.";
    HALYARD_DEADLOCK_DELAY deadlock_delay: Duration = "1", "How long every rank must have waited, with nothing happening, before `mpiexec` looks for a deadlock.";
    HALYARD_STRICT strict: bool = "off", "Makes programs that work by luck fail: standard sends wait for their receive, collectives compare their arguments, and `MPI_Finalize` lists what is left over.";
    HALYARD_HOST_TIMEOUT host_timeout: Duration = "20", "How long `mpiexec` waits for another host to answer, at the start or later, before it ends the job.";
    HALYARD_SIGNAL_GRACE signal_grace: Duration = "3", "How long the ranks get to exit after `mpiexec` passes them SIGINT, SIGTERM or SIGHUP, before they are killed.";
    HALYARD_CC cc: String = "cc", "The compiler that `mpicc` runs.";
    HALYARD_CXX cxx: String = "c++", "The compiler that `mpicxx` runs.";
    HALYARD_FC fc: String = "gfortran", "The compiler that `mpifort` runs. Unset, `MPICH_FC` comes before the default.";
}
