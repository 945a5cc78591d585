//! The words behind the shared pointer and the atomic mode. They lie in the first rank's memory, and the others
//! reach them without its help, so neither needs a lock on the file or a file of its own.
//!
//! Ranks of one host map them when they first need them, which keeps opening cheap. Otherwise they are a window.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::AcqRel;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use halyard_host::heap::{Mappable, PeerBlock};
use halyard_io::{Direction, Team};

use super::team::Members;
use crate::datatype::{Predefined, Type};
use crate::op::Op;
use crate::window::{Assertion, Target, Window, memory};
use crate::{Comm, Info, Result, engine, error, locked};

/// The first two are for the shared pointer. These count those who have asked for the lock, and have left it.
const REQUESTS: usize = 2;
const COMPLETIONS: usize = 3;
type Words = [AtomicU64; 4];

/// A reader counts in the low half of both, and a writer in the high half.
const WRITER: u64 = 1 << 32;
/// Looks at a lock before the first nap.
const EAGER_LOOKS: u32 = 256;
const NAP: Duration = Duration::from_micros(100);

/// The words in the first rank's heap, by their address.
pub(super) struct Home(usize);

impl Home {
    /// For the first rank. `None` if some other cannot map it.
    pub fn new(members: &Members<'_>) -> Option<Self> {
        let is_alone = members.size() == 1;
        let is_near = |rank| members.host(rank) == members.host(0);
        (is_alone || (members.shares_memory() && (1..members.size()).all(is_near))).then_some(())?;
        let base = memory::allocate(size_of::<Words>() as i64, &Info::default()).ok()?;
        // SAFETY: the block is new, and is aligned and long enough.
        unsafe { base.cast::<Words>().write(Words::default()) };
        let home = Self(base.expose_provenance());
        if !is_alone && home.address() == Mappable::default() {
            home.free();
            return None;
        }
        Some(home)
    }

    /// How the others map it.
    pub fn address(&self) -> Mappable {
        memory::mappable(self.as_ptr(), size_of::<Words>()).unwrap_or_default()
    }

    fn as_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    fn free(&self) {
        memory::free(self.as_ptr()).expect("the block is from the heap");
    }
}

pub(super) enum Counters {
    Own(Home),
    Mapped(Mappable, OnceLock<Option<PeerBlock>>),
    /// With the type of a word. A network without atomic operations has no window, and still has files.
    Remote(Mutex<Result<Arc<Window>>>, Arc<Type>),
}

impl Counters {
    /// Collective. `address` is that of the first rank's `home`, or the default if it has none.
    pub fn new(comm: &Comm, home: Option<Home>, address: Mappable) -> Self {
        if let Some(home) = home {
            return Self::Own(home);
        }
        if address != Mappable::default() {
            return Self::Mapped(address, OnceLock::new());
        }
        let size = if comm.rank().0 == 0 { size_of::<Words>() } else { 0 };
        let window = Window::allocate(comm, size as i64, size_of::<u64>() as i64, &Info::default());
        let window =
            window.and_then(|it| Ok(it.epochs().lock_all(Assertion::NoConflict).map(|()| it.clone())?));
        let window = window.map_err(|cause| {
            crate::Error::new(
                cause.class(),
                format_args!("the shared pointer and the atomic mode need a window: {cause}"),
            )
        });
        Self::Remote(Mutex::new(window), Type::of(&Predefined::Uint64.into()))
    }

    /// Whether they can be used.
    pub fn check(&self) -> Result {
        self.add(REQUESTS, 0).map(drop)
    }

    /// Returns the value from before.
    pub fn add(&self, index: usize, amount: u64) -> Result<u64> {
        let words = match self {
            Self::Own(home) => home.as_ptr(),
            Self::Mapped(address, block) => {
                let block = block.get_or_init(|| memory::PEER_HEAPS.block(address)).as_ref();
                let refused =
                    || error!(NoMem, "cannot map rank 0's memory for the shared pointer; raise `ulimit -v`");
                block.ok_or_else(refused)?.as_ptr()
            }
            Self::Remote(window, datatype) => {
                let (window, mut operand, mut before) = (locked(window).clone()?, amount, 0_u64);
                let target = Target { rank: Some(0), displacement: index as i64, count: 1, datatype };
                // SAFETY: the flush ends the operation, also if it fails.
                unsafe {
                    window.fetch_and_op((&raw mut operand).cast(), (&raw mut before).cast(), target, Op::Sum)
                }?;
                window.epochs().flush(0)?;
                return Ok(before);
            }
        };
        // SAFETY: the first rank keeps the words until all have closed the file.
        Ok(unsafe { &*words.cast::<Words>() }[index].fetch_add(amount, AcqRel))
    }

    /// For one that nobody uses now. If there are none, that shows when they are needed.
    pub fn set(&self, index: usize, value: u64) -> Result {
        match self {
            Self::Remote(window, _) if locked(window).is_err() => Ok(()),
            _ => self.add(index, value.wrapping_sub(self.add(index, 0)?)).map(drop),
        }
    }

    /// Runs `access` while no other rank writes, or if it writes, reads. Ranks are served in order of arrival.
    pub fn exclusively<T>(
        &self,
        members: &Members<'_>,
        direction: Direction,
        access: impl FnOnce() -> T,
    ) -> Result<T> {
        let (weight, awaited) =
            if direction == Direction::Write { (WRITER, u64::MAX) } else { (1, !(WRITER - 1)) };
        let ticket = self.add(REQUESTS, weight)?;
        members.await_lock(|| self.await_turn(members, ticket, awaited))?;
        let outcome = access();
        self.add(COMPLETIONS, weight).map(|_| outcome)
    }

    /// Waits until the completions agree with `ticket` in the `awaited` bits.
    fn await_turn(&self, members: &Members<'_>, ticket: u64, awaited: u64) -> Result {
        let mut looks = 0_u32;
        while (self.add(COMPLETIONS, 0)? ^ ticket) & awaited != 0 {
            engine::poll();
            looks = looks.saturating_add(1);
            if looks > EAGER_LOOKS {
                members.require_all_alive()?;
                std::thread::sleep(NAP);
            }
        }
        Ok(())
    }

    /// Unless `all_have_left`, the first rank keeps its words for good: another may still add to them.
    pub fn close(&self, all_have_left: bool) {
        match self {
            Self::Own(home) if all_have_left => home.free(),
            Self::Remote(window, _) => {
                let closed = Err(error!(File, "another thread has closed the file"));
                let window = std::mem::replace(&mut *locked(window), closed);
                window.iter().for_each(|it| it.dissolve());
            }
            _ => {}
        }
    }
}
