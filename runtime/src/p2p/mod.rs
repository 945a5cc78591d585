//! Point-to-point communication on communicators.
//!
//! A [`Buffer`](halyard_pml::Buffer) is taken on trust here: whoever made it vouched for its memory until the operation ends.
//!
//! | Module | Job |
//! |---|---|
//! | `send`, `receive` | Blocking and nonblocking sends and receives |
//! | `probe` | Looking at messages, and claiming them |
//! | `exchange` | Sending and receiving in one call |
//! | `persistent` | Sends and receives that are started many times |
//! | `buffered` | Buffered sends, and the buffers that allow them |
//! | `partitioned` | Messages that are sent part by part |
//! | `packed_copy` | The copy that a send reads in place of the program's buffer |

pub mod buffered;
mod exchange;
mod packed_copy;
pub mod partitioned;
mod persistent;
mod probe;
mod receive;
mod send;

pub(crate) use buffered::SendBuffers;
pub use exchange::{exchange, start_exchange};
pub use halyard_pml::Tag;
use packed_copy::PackedCopy;
pub use probe::Message;
pub use receive::Selector;
pub use send::{Destination, Mode};

pub use crate::request::Source;
