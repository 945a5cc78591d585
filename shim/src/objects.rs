//! The runtime's types that programs hold by handle, and their predefined handles.

use std::sync::Arc;

pub use halyard_runtime::window::Window as Win;
pub use halyard_runtime::{Comm, Errhandler, Session};
use halyard_runtime::{ErrhandlerSlot, Group, Info, Result, SharedInfo, environment, lifecycle};

use crate::handle::{HandleOut, Object};
use crate::param::c_bytes;
use crate::{Abi, Handle, Param, kind};

/// The `Kind` and the `table` of an [`Object`]: `handled_as!(kind::Comm, Comm);`
macro_rules! handled_as {
    ($kind:ty, $object:ty) => {
        type Kind = $kind;

        #[inline]
        fn table() -> &'static $crate::handle_table::HandleTable<Self> {
            static TABLE: $crate::handle_table::HandleTable<$object> =
                $crate::handle_table::HandleTable::new();
            &TABLE
        }
    };
}
pub(crate) use handled_as;

impl Object for Comm {
    handled_as!(kind::Comm, Comm);

    fn predefined<A: Abi>(handle: u32) -> Option<Arc<Self>> {
        let world = lifecycle::world()?;
        (handle == A::COMM_WORLD)
            .then_some(world.everyone)
            .or((handle == A::COMM_SELF).then_some(world.myself))
    }

    fn errhandler(&self) -> Option<&ErrhandlerSlot> {
        Some(&self.errhandler)
    }
}

impl Object for Session {
    handled_as!(kind::Session, Session);

    fn errhandler(&self) -> Option<&ErrhandlerSlot> {
        Some(&self.errhandler)
    }
}

impl Object for Group {
    handled_as!(kind::Group, Group);

    fn predefined<A: Abi>(handle: u32) -> Option<Arc<Self>> {
        (handle == A::GROUP_EMPTY).then(|| Arc::new(Self::EMPTY))
    }

    fn constant<A: Abi>(&self) -> Option<u32> {
        (self.size() == 0).then_some(A::GROUP_EMPTY)
    }
}

impl Object for Errhandler {
    handled_as!(kind::Errhandler, Errhandler);

    fn predefined<A: Abi>(handle: u32) -> Option<Arc<Self>> {
        [Self::Fatal, Self::Abort, Self::Return]
            .into_iter()
            .find(|it| it.constant::<A>() == Some(handle))
            .map(Arc::new)
    }

    fn constant<A: Abi>(&self) -> Option<u32> {
        match self {
            Self::Fatal => Some(A::ERRORS_ARE_FATAL),
            Self::Abort => Some(A::ERRORS_ABORT),
            Self::Return => Some(A::ERRORS_RETURN),
            Self::User(..) => None,
        }
    }
}

impl Object for SharedInfo {
    handled_as!(kind::Info, SharedInfo);

    fn predefined<A: Abi>(handle: u32) -> Option<Arc<Self>> {
        (handle == A::INFO_ENV).then(|| Arc::new(within_limits::<A>(&environment::launch_info()).into()))
    }
}

/// Hints for a call: a copy of the info object, and none for `MPI_INFO_NULL`.
impl<A: Abi> Param<A, Handle<A, kind::Info>> for Info {
    unsafe fn read(handle: Handle<A, kind::Info>, _: &'static str) -> Result<Self> {
        handle.hints()
    }
}

impl<A: Abi> Handle<A, kind::Info> {
    /// A copy of the info object; an empty one for `MPI_INFO_NULL`.
    pub fn hints(self) -> Result<Info> {
        Ok(if self.is_null() { Info::default() } else { self.get::<SharedInfo>()?.lock().clone() })
    }
}

impl<A: Abi> HandleOut<A, kind::Info> {
    /// Stores a handle to a new info object that holds `info`.
    pub fn issue_info(self, info: Info) -> Result {
        self.issue(Arc::new(SharedInfo::from(within_limits::<A>(&info))))
    }
}

/// The entries of `info` that the program has room for. Open MPI's limits are below the length of some of Halyard's.
pub(crate) fn within_limits<A: Abi>(info: &Info) -> Info {
    let fits = |text, most| c_bytes(text).len() <= most as usize;
    info.iter()
        .filter(|(key, value)| fits(key, A::MAX_INFO_KEY - 1) && fits(value, A::MAX_INFO_VAL))
        .collect()
}
