//! The wire format of active messages.
//!
//! ```text
//! request:  | Header | the target's strides | operand |
//! reply:    | Header | fetched bytes |
//! ```

use halyard_datatype::internal::strides::Stride;
use halyard_datatype::{Kernel, Op, Predefined};
use halyard_pml::ContextId;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::fragment::{Action, Fragment};
use crate::staging::Staging;

/// The PML context of every window's active messages. No communicator has it.
pub(crate) const CONTEXT: ContextId = ContextId(u64::MAX);
/// The longest operand of one request. It is small enough to be sent eagerly.
pub(crate) const MAX_PAYLOAD: usize = 48 << 10;

const _: () = assert!(MAX_PAYLOAD <= u16::MAX as usize);

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
pub(crate) struct Header {
    /// The window's own context.
    pub window: ContextId,
    /// Numbers the requests from one origin to one target. A reply repeats its request's.
    pub sequence: u64,
    strides: u16,
    len: u16,
    /// An [`Op`], or one of the constants below.
    opcode: u8,
    /// The [`Predefined`] type that the operation combines.
    basic: u8,
    fetches: u8,
}

const COMPARE_SWAP: u8 = 0xfd;
const EXECUTED: u8 = 0xfe;
const DECLINED: u8 = 0xff;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Request,
    /// A reply: the target has executed the request.
    Executed,
    /// A reply: the request was cancelled or invalid, and the target has not executed it.
    Declined,
}

impl Header {
    pub fn kind(&self) -> Kind {
        match self.opcode {
            EXECUTED => Kind::Executed,
            DECLINED => Kind::Declined,
            _ => Kind::Request,
        }
    }
}

/// A request or a reply. Its header and strides are initialised, but the program's data behind them may not be.
#[derive(Default)]
pub(crate) struct Message(Staging);

impl Message {
    /// # Safety
    /// The fragment must be valid.
    pub unsafe fn request(window: ContextId, sequence: u64, fragment: &Fragment<'_>) -> Self {
        let &Fragment { action, strides, operand, len, fetches } = fragment;
        let (opcode, basic) = match action {
            Action::Replace => (Op::Replace as u8, 0),
            Action::Combine(op, kernel) => (*op as u8, kernel.basic() as u8),
            Action::CompareSwap => (COMPARE_SWAP, 0),
        };
        let (count, fetches) = (strides.len() as u16, fetches.into());
        let header = Header { window, sequence, strides: count, len: len as u16, opcode, basic, fetches };
        // SAFETY: the caller vouches for the operand.
        unsafe { Self::new(header, strides, operand, action.operand_len(len)) }
    }

    /// The reply to a request that has `fetched` these bytes, or was declined.
    pub fn reply(window: ContextId, sequence: u64, fetched: Option<Staging>) -> Self {
        let opcode = if fetched.is_some() { EXECUTED } else { DECLINED };
        let (header, fetched) =
            (Header { window, sequence, opcode, ..Header::default() }, fetched.unwrap_or_default());
        // SAFETY: a staging buffer is readable.
        unsafe { Self::new(header, &[], fetched.as_ptr(), fetched.len()) }
    }

    unsafe fn new(header: Header, strides: &[Stride], data: *const u8, len: usize) -> Self {
        let known = [header.as_bytes(), strides.as_bytes()].map(|bytes| (bytes.as_ptr(), bytes.len()));
        // SAFETY: the caller vouches for the data.
        Self(unsafe { Staging::concat(known.into_iter().chain([(data, len)])) })
    }

    /// Room to receive a message of `len` bytes.
    pub fn zeroed(len: usize) -> Self {
        Self(Staging::zeroed(len))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr()
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    /// `None` if the message is too short.
    pub fn header(&self) -> Option<Header> {
        // SAFETY: the header is initialised and needs no alignment, and any bytes are a valid one.
        (self.len() >= size_of::<Header>()).then(|| unsafe { self.as_ptr().cast::<Header>().read() })
    }

    /// What a reply carries.
    pub fn fetched(&self) -> Staging {
        self.0.tail(size_of::<Header>())
    }

    /// Calls `work` with the fragment of a request, which is valid during the call. `None` if it is malformed.
    pub fn with_fragment<T>(&self, work: impl FnOnce(&Fragment<'_>) -> T) -> Option<T> {
        let header = self.header()?;
        let action = match Op::ALL.get(usize::from(header.opcode)) {
            None => Action::CompareSwap,
            Some(Op::Replace) => Action::Replace,
            Some(&op) => {
                let basic = *Predefined::ALL.get(usize::from(header.basic))?;
                Action::Combine(op, Kernel::find(op, &basic.into())?)
            }
        };
        let (count, len) = (usize::from(header.strides), usize::from(header.len));
        let operand_at = size_of::<Header>() + count * size_of::<Stride>();
        if self.len() != operand_at + action.operand_len(len) {
            return None;
        }
        // SAFETY: the strides lie within the message, are initialised, and need no alignment.
        let strides =
            unsafe { std::slice::from_raw_parts(self.as_ptr().add(size_of::<Header>()).cast(), count) };
        let operand = self.as_ptr().wrapping_add(operand_at);
        let fragment = Fragment { action: &action, strides, operand, len, fetches: header.fetches != 0 };
        (len <= fragment.target_len()).then(|| work(&fragment))
    }
}
