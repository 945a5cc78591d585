//! One-sided communication: windows, their epochs, and the operations on them.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows no handle or communicator and owns no global. It reaches the PML, and waits, only through a
//! [`Driver`].
//!
//! An operation takes one of three paths from its origin to its target:
//!
//! | Path | When | Needs the target in MPI |
//! |---|---|---|
//! | Loads and stores | The target is *mapped*: its memory is in the origin's address space | No |
//! | RDMA: the PML's put, get and atomic | Any other target | No |
//! | An active message | It saves round trips or system calls over RDMA | Yes, or the origin falls back to RDMA |
//!
//! Each module uses only those in the rows below it. Those above `window` add methods to [`Window`].
//!
//! | Module | Job |
//! |---|---|
//! | `create`, `close` | Setting a window up, and ending it |
//! | `transfer`, `accumulate` | Put and get; the atomic operations. They choose the path. |
//! | `bundle` | Sending many small puts and gets together |
//! | `locate` | Checking an operation's target buffer |
//! | `dynamic` | Attaching memory, and learning what a target has attached |
//! | `epoch` | Active-target and passive-target synchronisation |
//! | `am` | The active-message protocol |
//! | `metadata` | Access to a member's locks and flags, mapped or not |
//! | `rdma` | Posting puts and gets, and waiting for them |
//! | `progress` | Noticing failed members; polling in calls that need not wait |
//! | `window` | A window's state |
//! | `layout`, `message` | The formats of the metadata block and of an active message |
//! | `lock` | The algorithms of the window lock and the accumulate lock |
//! | `fragment`, `region`, `staging` | A piece of an operation; registered memory; temporary buffers |
//! | `driver`, `error` | What the caller provides, and what can go wrong |

mod accumulate;
mod am;
mod bundle;
mod close;
mod create;
mod driver;
mod dynamic;
mod epoch;
mod error;
mod fragment;
mod layout;
mod locate;
mod lock;
mod message;
mod metadata;
mod progress;
mod rdma;
mod region;
mod staging;
#[cfg(all(test, not(loom)))]
mod tests;
mod transfer;
mod window;

pub use accumulate::Update;
pub use am::Dispatcher;
pub use create::{Memory, SpareSlot};
pub use driver::{Driver, Team};
pub use epoch::Assertion;
pub use error::{Error, ErrorKind};
pub use fragment::Action;
pub use locate::TargetBuffer;
pub use lock::{AccumulateGuard, LockKind};
pub use window::{Batch, Flavor, Part, Window};
