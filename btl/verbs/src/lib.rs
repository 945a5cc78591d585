//! The RDMA verbs BTL, built as a plug-in so that only its users need libibverbs.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! Programs reach it through [`halyard_btl::plugin`].
//!
//! A plug-in has its own copy of every static, including the seeds of hash tables. So it takes only
//! plain data and trait objects from its host, and never touches a `Directory`.
//!
//! | Module | Job |
//! |---|---|
//! | `module` | [`Verbs`]: the BTL trait, and registration of the caller's memory |
//! | `peers` | Endpoint states, and completions routed to links |
//! | `link` | One peer's work requests, under the windows of `halyard-window` |
//! | `connector` | The thread that connects queue pairs |
//! | `factory` | Queue pairs with their eager buffers |
//! | `wire` | What two modules tell each other |
//! | `port` | The choice of device, port and GID |
//! | `device`, `queue_pair`, `handle` | libibverbs behind owning types |
//! | `counters` | Work requests, completions, copies and registrations |

mod connector;
mod counters;
mod device;
mod factory;
mod handle;
mod link;
mod module;
mod peers;
mod port;
mod queue_pair;
mod wire;

pub use counters::{Counter, Counters};
use halyard_btl::plugin::VerbsPlugin;
pub use module::Verbs;

/// What the loader looks for.
#[unsafe(no_mangle)]
static HALYARD_VERBS: VerbsPlugin =
    VerbsPlugin::new(Verbs::describe, |me, config, channel| Ok(Box::new(Verbs::new(me, config, channel)?)));
