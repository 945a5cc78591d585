//! Windows for one-sided communication.
//!
//! | Module | Job |
//! |---|---|
//! | `operations` | Put, get and the atomic operations: MPI's rules for their arguments |
//! | `hints` | Info hints |
//! | `memory`, `fork` | `MPI_Alloc_mem`; what a forked child gets of it |
//! | `direct` | The copy and the reduction of an operation on mapped memory |
//! | `driver` | How a window waits through the engine, and how the engine serves windows |

mod direct;
mod driver;
mod fork;
mod hints;
pub mod memory;
mod operations;

use std::sync::atomic::AtomicI32;
use std::sync::{Arc, Mutex};

pub(crate) use driver::Windows;
use halyard_btl::HostId;
use halyard_host::heap::PeerHeaps;
pub use halyard_osc::{Assertion, Flavor, LockKind, Part, SpareSlot};
use halyard_osc::{ErrorKind, Memory, Team};
pub use operations::{Data, Target};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use self::driver::OscWindow;
use self::memory::PrivatePart;
use crate::attribute::Attributes;
use crate::{
    Comm, ContextId, Errhandler, ErrhandlerSlot, Error, ErrorClass, Group, Info, Name, ObjectKind, PeerId,
    Rank, Result, engine, ensure, error, lifecycle, locked,
};

/// Memory of a group's members that each can access without the others' help.
pub struct Window {
    /// It comes first, so that it is dropped while the memory is mapped.
    _private: Option<PrivatePart>,
    osc: Arc<OscWindow>,
    /// Whether `alloc_shared_noncontig` is in force. An empty part then has a null address.
    has_gaps: bool,
    /// A communicator of its own.
    comm: Arc<Comm>,
    hints: Mutex<Info>,
    /// The values of `MPI_WIN_BASE` and its like.
    pub predefined: PredefinedAttributes,
    /// The name for messages and tools.
    pub name: Name,
    errhandler: ErrhandlerSlot,
    /// What the program has cached here.
    pub attributes: Attributes,
}

/// What the predefined attributes of a window point at.
#[allow(missing_docs)]
pub struct PredefinedAttributes {
    pub base: usize,
    pub size: isize,
    pub unit: i32,
    /// The shim stores these two, since their values depend on the ABI.
    pub flavor: AtomicI32,
    pub model: AtomicI32,
}

impl Window {
    /// `MPI_Win_create`.
    ///
    /// # Safety
    /// The memory must stay valid until the window is freed.
    pub unsafe fn over(comm: &Comm, base: *mut u8, size: i64, unit: i64, info: &Info) -> Result<Arc<Self>> {
        ensure!(!base.is_null() || size <= 0, Arg, "base is a null pointer, but is to hold {size} bytes");
        let mappable = memory::mappable(base, size as usize);
        // SAFETY: the caller vouches for the memory.
        unsafe { Self::new(comm, Memory::Given { base, mappable }, size, unit, info) }
    }

    /// `MPI_Win_allocate`.
    pub fn allocate(comm: &Comm, size: i64, unit: i64, info: &Info) -> Result<Arc<Self>> {
        // SAFETY: no memory is given.
        unsafe { Self::new(comm, Memory::Allocated(hints::alignment(info)), size, unit, info) }
    }

    /// `MPI_Win_allocate_shared`.
    pub fn allocate_shared(comm: &Comm, size: i64, unit: i64, info: &Info) -> Result<Arc<Self>> {
        let alignment = hints::allows_gaps(info).then(|| hints::alignment(info));
        // SAFETY: no memory is given.
        unsafe { Self::new(comm, Memory::Shared(alignment), size, unit, info) }
    }

    /// `MPI_Win_create_dynamic`.
    pub fn dynamic(comm: &Comm, info: &Info) -> Result<Arc<Self>> {
        // SAFETY: no memory is given.
        unsafe { Self::new(comm, Memory::Dynamic, 0, 1, info) }
    }

    unsafe fn new(comm: &Comm, memory: Memory, size: i64, unit: i64, info: &Info) -> Result<Arc<Self>> {
        comm.require_intra()?;
        ensure!(size >= 0, Size, "size is {size}, and must not be negative");
        ensure!(unit > 0, Disp, "disp_unit is {unit}, and must be positive");
        let own_comm = comm.sibling()?;
        own_comm.name.set(&format!("a window of {comm}"));
        let members = Members { parent: comm, context: own_comm.context_of(crate::comm::Plane::Internal) };
        // SAFETY: the caller vouches for any memory that is given.
        let create = || unsafe { OscWindow::create(&members, memory, size as usize, unit as usize) };
        let osc = driver::open(members.context, create)?;
        own_comm.errhandler.set(Arc::new(Errhandler::Fatal))?;
        let has_gaps = matches!(memory, Memory::Shared(Some(_)));
        let base = osc.part(comm.rank().0 as usize).base.filter(|_| size > 0 || !has_gaps);
        let base = base.unwrap_or_default().expose_provenance();
        let is_private = osc.flavor() == Flavor::Allocate && size > 0;
        let predefined = PredefinedAttributes {
            base,
            size: size as isize,
            unit: unit.try_into().unwrap_or(i32::MAX),
            flavor: 0.into(),
            model: 0.into(),
        };
        Ok(Arc::new(Self {
            hints: Mutex::new(hints::at_creation(info, memory)),
            _private: is_private.then(|| PrivatePart::new(base..base + size as usize)),
            osc,
            has_gaps,
            comm: own_comm,
            predefined,
            name: Name::default(),
            errhandler: ErrhandlerSlot::new(ObjectKind::Win, Arc::new(Errhandler::Fatal)),
            attributes: Attributes::default(),
        }))
    }

    /// `MPI_Win_free`. Once no member uses the window, `retire` runs the program's callbacks, which may free
    /// its memory. The window stays if it is in an epoch or `retire` fails.
    pub fn free(&self, retire: impl FnOnce() -> Result) -> Result {
        self.osc.require_no_epoch()?;
        let (completed, synchronised) = (self.osc.quiesce(), self.comm.barrier());
        retire()?;
        self.dissolve();
        if completed.is_ok() && synchronised.is_ok() {
            self.osc.pass_on(&memory::SPARE);
        }
        completed.map_err(Error::from).and(synchronised).map_err(|error| error.outliving(&self.comm))
    }

    /// Ends this member's part without waiting for the others.
    pub(crate) fn dissolve(&self) {
        driver::close(&self.osc);
        self.osc.close();
    }

    /// Its members.
    pub fn group(&self) -> &Group {
        self.comm.group()
    }

    /// How it was made.
    pub fn flavor(&self) -> Flavor {
        self.osc.flavor()
    }

    /// What happens on an error.
    pub fn errhandler(&self) -> &ErrhandlerSlot {
        &self.errhandler
    }

    /// Replaces the error handler of the window, whose handle is `owner`.
    pub fn set_errhandler(&self, owner: u32, handler: Arc<Errhandler>) -> Result {
        self.errhandler.set(handler.clone())?;
        // The errors of its requests and barriers go to its communicator's handler.
        self.comm.errhandler.set(handler.relayed_for(owner))
    }

    /// The hints in force.
    pub fn info(&self) -> Info {
        locked(&self.hints).clone()
    }

    /// Takes the hints that `info` sets, and keeps the others.
    pub fn set_info(&self, info: &Info) {
        hints::update(&mut locked(&self.hints), info);
    }

    /// `rank`, if it is a member's.
    #[inline(always)]
    pub fn check_rank(&self, rank: i32) -> Result<usize> {
        if (rank as usize) < self.osc.size() { Ok(rank as usize) } else { Err(self.outside(rank)) }
    }

    #[cold]
    #[inline(never)]
    fn outside(&self, rank: i32) -> Error {
        error!(Rank, "target {rank} is outside the window's group (size {})", self.osc.size())
    }

    /// `MPI_Win_shared_query`: the part of `rank`, or the first that is not empty. One that loads and
    /// stores do not reach has no bytes.
    pub fn shared_part(&self, rank: Option<usize>) -> Result<Part> {
        ensure!(self.flavor() != Flavor::Dynamic, RmaFlavor, "a dynamic window has no memory to share");
        let reachable = |rank| {
            let part = self.osc.part(rank);
            Part { size: part.base.map_or(0, |_| part.size), ..part }
        };
        let first = || (0..self.osc.size()).find(|&rank| reachable(rank).size > 0).unwrap_or(0);
        let part = reachable(rank.unwrap_or_else(first));
        let has_address = part.size > 0 || (rank.is_some() && !self.has_gaps);
        Ok(Part { base: part.base.filter(|_| has_address), ..part })
    }

    /// `MPI_Win_attach`.
    ///
    /// # Safety
    /// The memory must stay valid until it is detached or the window is freed.
    pub unsafe fn attach(&self, base: *mut u8, size: i64) -> Result {
        self.require_dynamic()?;
        ensure!(size >= 0, Size, "size is {size}, and must not be negative");
        ensure!(!base.is_null() || size == 0, Arg, "base is a null pointer, but is to hold {size} bytes");
        // SAFETY: the caller vouches for the memory.
        Ok(unsafe { self.osc.attach(base, size as usize) }?)
    }

    /// `MPI_Win_detach`.
    pub fn detach(&self, base: *const u8) -> Result {
        self.require_dynamic()?;
        Ok(self.osc.detach(base)?)
    }

    fn require_dynamic(&self) -> Result {
        ensure!(self.flavor() == Flavor::Dynamic, RmaFlavor, "the window is not from MPI_Win_create_dynamic");
        Ok(())
    }

    /// `MPI_Win_fence`. No epoch follows the `last` one.
    pub fn fence(&self, last: bool) -> Result {
        self.osc.fence(last, || self.comm.barrier())
    }

    /// `MPI_Win_post`.
    pub fn post(&self, origins: &Group) -> Result {
        Ok(self.osc.post_exposure(&self.ranks_of(origins)?)?)
    }

    /// `MPI_Win_start`.
    pub fn start(&self, targets: &Group) -> Result {
        Ok(self.osc.start_access(self.ranks_of(targets)?)?)
    }

    /// For the synchronisation calls that do not involve the window's communicator.
    #[inline(always)]
    pub fn epochs(&self) -> &OscWindow {
        &self.osc
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        let ranks: Option<_> =
            group.peers().map(|peer| Some(self.group().rank_of(peer)?.0 as usize)).collect();
        ranks.ok_or_else(|| error!(Group, "the group has processes from outside the window"))
    }
}

/// The members of a window that is being made.
struct Members<'a> {
    parent: &'a Comm,
    context: ContextId,
}

impl Team for Members<'_> {
    type Error = Error;

    fn rank(&self) -> usize {
        self.parent.rank().0 as usize
    }

    fn peer(&self, rank: usize) -> PeerId {
        self.parent.peer(Rank(rank as u32))
    }

    fn host(&self) -> HostId {
        lifecycle::process().directory.host()
    }

    fn shares_memory(&self) -> bool {
        engine::lock().shares_memory()
    }

    fn spare(&self) -> &SpareSlot {
        &memory::SPARE
    }

    fn peer_heaps(&self) -> &PeerHeaps {
        &memory::PEER_HEAPS
    }

    fn open_windows(&self) -> usize {
        engine::lock().windows.count()
    }

    fn context(&self) -> ContextId {
        self.context
    }

    fn gather<T: FromBytes + IntoBytes + Immutable>(&self, mine: T) -> Result<Vec<T>> {
        self.parent.gather_from_all(mine)
    }
}

impl From<halyard_osc::Error> for Error {
    #[cold]
    #[inline(never)]
    fn from(error: halyard_osc::Error) -> Self {
        let class = match error.kind() {
            ErrorKind::Sync => ErrorClass::RmaSync,
            ErrorKind::Range => ErrorClass::RmaRange,
            ErrorKind::Attach => ErrorClass::RmaAttach,
            ErrorKind::Shared => ErrorClass::RmaShared,
            ErrorKind::NoMemory => ErrorClass::NoMem,
            ErrorKind::Lost(_) => ErrorClass::ProcFailed,
            ErrorKind::Transport => ErrorClass::Other,
        };
        Self::new(class, error)
    }
}
