//! Every `HALYARD_*` variable: `NAME field: Type = "default", "help";`
//!
//! A default is written as a user would write it. An `Option` is `None` when the text is empty.

use crate::value::{Names, Transports};

crate::declare! {
    HALYARD_BTL btl: Transports = "self,shm,tcp,verbs", "The transports that may be used. The best one is chosen for each peer.";
    HALYARD_TCP_INTERFACES tcp_interfaces: Option<Names> = "", "The interfaces that TCP may use, by name (`eth0`) or subnet (`10.1.0.0/16`). Unset, all are tried.";
    HALYARD_VERBS_DEVICE verbs_device: Option<String> = "", "The RDMA device to use, such as `mlx5_0`. Unset, the best active port is used.";
}
