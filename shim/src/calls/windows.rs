//! Making windows, what can be attached to them, and their epochs.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use halyard_runtime::attribute::Attributes;
use halyard_runtime::window::{Assertion, Flavor, LockKind, Window, memory};
use halyard_runtime::{Errhandler, ErrhandlerSlot, Name, ObjectKind};

use super::attributes::{self, Cache};
use super::errors;
use crate::objects::handled_as;
use crate::prelude::*;

type WinOut<A> = HandleOut<A, kind::Win>;

impl Object for Window {
    handled_as!(kind::Win, Window);

    fn errhandler(&self) -> Option<&ErrhandlerSlot> {
        Some(Window::errhandler(self))
    }
}

impl Cache for Window {
    const KIND: ObjectKind = ObjectKind::Win;

    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn name(&self) -> &Name {
        &self.name
    }

    fn predefined_attribute<A: Abi>(&self, keyval: c_int) -> Option<Option<Value>> {
        let flavors = [
            (A::WIN_FLAVOR_CREATE, Flavor::Create),
            (A::WIN_FLAVOR_ALLOCATE, Flavor::Allocate),
            (A::WIN_FLAVOR_SHARED, Flavor::Shared),
            (A::WIN_FLAVOR_DYNAMIC, Flavor::Dynamic),
        ];
        let own = &self.predefined;
        let stored = |cell: &AtomicI32, value| {
            cell.store(value, Relaxed);
            Value::predefined(cell, value)
        };
        let values = [
            (A::WIN_BASE, Value::pointer(own.base)),
            (A::WIN_SIZE, Value::predefined(&own.size, own.size as i64)),
            (A::WIN_DISP_UNIT, Value::predefined(&own.unit, own.unit)),
            (A::WIN_CREATE_FLAVOR, stored(&own.flavor, encode(self.flavor(), &flavors))),
            (A::WIN_MODEL, stored(&own.model, A::WIN_UNIFIED)),
        ];
        values.into_iter().find(|(key, _)| *key == keyval).map(|(_, value)| Some(value))
    }
}

/// `MPI_Alloc_mem`
pub fn alloc_mem<A: Abi>(size: i64, info: Info, base: Out<*mut u8>) -> Result {
    base.set(memory::allocate(size, &info)?)
}

/// `MPI_Free_mem`
pub fn free_mem<A: Abi>(base: *mut u8) -> Result {
    memory::free(base)
}

/// `MPI_Win_create`
pub unsafe fn win_create<A: Abi>(
    base: *mut u8,
    size: i64,
    unit: i64,
    info: Info,
    comm: &Comm,
    win: WinOut<A>,
) -> Result {
    // SAFETY: the program vouches for its memory.
    win.issue(unsafe { Window::over(comm, base, size, unit, &info) }?)
}

fn issue_with_base<A: Abi>(window: Arc<Window>, base: Out<*mut u8>, win: WinOut<A>) -> Result {
    base.set(std::ptr::with_exposed_provenance_mut(window.predefined.base))?;
    win.issue(window)
}

/// `MPI_Win_allocate`
pub fn win_allocate<A: Abi>(
    size: i64,
    unit: i64,
    info: Info,
    comm: &Comm,
    base: Out<*mut u8>,
    win: WinOut<A>,
) -> Result {
    issue_with_base(Window::allocate(comm, size, unit, &info)?, base, win)
}

/// `MPI_Win_allocate_shared`
pub fn win_allocate_shared<A: Abi>(
    size: i64,
    unit: i64,
    info: Info,
    comm: &Comm,
    base: Out<*mut u8>,
    win: WinOut<A>,
) -> Result {
    issue_with_base(Window::allocate_shared(comm, size, unit, &info)?, base, win)
}

/// `MPI_Win_create_dynamic`
pub fn win_create_dynamic<A: Abi>(info: Info, comm: &Comm, win: WinOut<A>) -> Result {
    win.issue(Window::dynamic(comm, &info)?)
}

/// `MPI_Win_free`
pub fn win_free<A: Abi>(win: WinOut<A>) -> Result {
    win.freeable::<Window>()?.free(|| attributes::free_with_attributes::<A, Window>(win))
}

/// `MPI_Win_shared_query`
pub fn win_shared_query<A: Abi>(
    win: &Window,
    rank: c_int,
    size: IntOut,
    unit: IntOut,
    base: Out<*mut u8>,
) -> Result {
    let part = win.shared_part(member::<A>(win, rank)?)?;
    size.set(part.size)?;
    unit.set(part.unit)?;
    base.set(part.base.unwrap_or_default())
}

/// `MPI_Win_attach`
pub unsafe fn win_attach<A: Abi>(win: &Window, base: *mut u8, size: i64) -> Result {
    // SAFETY: the program vouches for its memory.
    unsafe { win.attach(base, size) }
}

/// `MPI_Win_detach`
pub fn win_detach<A: Abi>(win: &Window, base: *mut u8) -> Result {
    win.detach(base)
}

/// `MPI_Win_get_group`
pub fn win_get_group<A: Abi>(win: &Window, group: HandleOut<A, kind::Group>) -> Result {
    group.issue(Arc::new(win.group().clone()))
}

/// `MPI_Win_get_info`
pub fn win_get_info<A: Abi>(win: &Window, info: HandleOut<A, kind::Info>) -> Result {
    info.issue_info(win.info())
}

/// `MPI_Win_set_info`
pub fn win_set_info<A: Abi>(win: &Window, info: Info) -> Result {
    win.set_info(&info);
    Ok(())
}

/// `MPI_Win_get_name`
pub fn win_get_name<A: Abi>(win: Handle<A, kind::Win>, name: TextOut, len: IntOut) -> Result {
    if win.is_null() {
        return len.set(name.set(kind::Win::NULL_NAME, A::MAX_OBJECT_NAME)?);
    }
    attributes::get_name::<A>(win.get::<Window>()?, name, len)
}

/// `MPI_Win_set_name`
pub fn win_set_name<A: Abi>(win: &Window, name: String) -> Result {
    attributes::set_name(win, &name)
}

/// `MPI_Win_create_keyval`
pub fn win_create_keyval<A: Abi>(copy: Callback, delete: Callback, keyval: IntOut, extra: State) -> Result {
    super::create_keyval::<A, Window>(copy, delete, keyval, extra)
}

/// `MPI_Win_free_keyval`
pub fn win_free_keyval<A: Abi>(keyval: Out<c_int>) -> Result {
    super::free_keyval::<A, Window>(keyval)
}

/// `MPI_Win_set_attr`
pub fn win_set_attr<A: Abi>(win: &Window, keyval: c_int, value: Value) -> Result {
    attributes::set_attr::<A, _>(win, keyval, value)
}

/// `MPI_Win_get_attr`
pub fn win_get_attr<A: Abi>(win: &Window, keyval: c_int, value: ValueOut, flag: IntOut) -> Result {
    attributes::get_attr::<A, _>(win, keyval, value, flag)
}

/// `MPI_Win_delete_attr`
pub fn win_delete_attr<A: Abi>(win: &Window, keyval: c_int) -> Result {
    attributes::delete_attr::<A, _>(win, keyval)
}

/// `MPI_Win_create_errhandler`
pub fn win_create_errhandler<A: Abi>(
    function: Procedure,
    errhandler: HandleOut<A, kind::Errhandler>,
) -> Result {
    errors::create_errhandler::<A, kind::Win>(ObjectKind::Win, function, errhandler)
}

/// `MPI_Win_get_errhandler`
pub fn win_get_errhandler<A: Abi>(win: &Window, errhandler: HandleOut<A, kind::Errhandler>) -> Result {
    errhandler.issue(win.errhandler().get())
}

/// `MPI_Win_set_errhandler`
pub fn win_set_errhandler<A: Abi>(win: Handle<A, kind::Win>, errhandler: Arc<Errhandler>) -> Result {
    win.get::<Window>()?.set_errhandler(win.bits() as u32, errhandler)
}

/// `MPI_Win_call_errhandler`
pub fn win_call_errhandler<A: Abi>(win: Handle<A, kind::Win>, code: c_int) -> Result {
    errors::call_errhandler::<A>(win.get::<Window>()?.errhandler(), win.bits(), code)
}

/// `None` for `MPI_PROC_NULL`.
#[inline(always)]
fn member<A: Abi>(win: &Window, rank: c_int) -> Result<Option<usize>> {
    if rank == A::PROC_NULL { Ok(None) } else { win.check_rank(rank).map(Some) }
}

fn check_assertion(assertion: c_int, allowed: c_int) -> Result {
    ensure!(assertion & !allowed == 0, Assert, "{assertion} holds an assertion that this call does not take");
    Ok(())
}

fn lock_assertion<A: Abi>(assertion: c_int) -> Result<Assertion> {
    check_assertion(assertion, A::MODE_NOCHECK)?;
    Ok(if assertion == 0 { Assertion::None } else { Assertion::NoConflict })
}

/// `MPI_Win_fence`
pub fn win_fence<A: Abi>(assertion: c_int, win: &Window) -> Result {
    check_assertion(assertion, A::MODE_NOSTORE | A::MODE_NOPUT | A::MODE_NOPRECEDE | A::MODE_NOSUCCEED)?;
    win.fence(assertion & A::MODE_NOSUCCEED != 0)
}

/// `MPI_Win_post`
pub fn win_post<A: Abi>(group: &Group, assertion: c_int, win: &Window) -> Result {
    check_assertion(assertion, A::MODE_NOCHECK | A::MODE_NOSTORE | A::MODE_NOPUT)?;
    win.post(group)
}

/// `MPI_Win_start`
pub fn win_start<A: Abi>(group: &Group, assertion: c_int, win: &Window) -> Result {
    check_assertion(assertion, A::MODE_NOCHECK)?;
    win.start(group)
}

/// `MPI_Win_complete`
pub fn win_complete<A: Abi>(win: &Window) -> Result {
    Ok(win.epochs().complete_access()?)
}

/// `MPI_Win_wait`
pub fn win_wait<A: Abi>(win: &Window) -> Result {
    Ok(win.epochs().wait_exposure()?)
}

/// `MPI_Win_test`
pub fn win_test<A: Abi>(win: &Window, flag: IntOut) -> Result {
    flag.set(win.epochs().test_exposure()?)
}

/// `MPI_Win_lock`
pub fn win_lock<A: Abi>(lock_type: c_int, rank: c_int, assertion: c_int, win: &Window) -> Result {
    let kinds = [(A::LOCK_SHARED, LockKind::Shared), (A::LOCK_EXCLUSIVE, LockKind::Exclusive)];
    let (kind, assertion) =
        (decode(lock_type, &kinds, ErrorClass::Locktype, "lock type")?, lock_assertion::<A>(assertion)?);
    member::<A>(win, rank)?.map_or(Ok(()), |rank| Ok(win.epochs().lock(kind, rank, assertion)?))
}

/// `MPI_Win_unlock`
pub fn win_unlock<A: Abi>(rank: c_int, win: &Window) -> Result {
    member::<A>(win, rank)?.map_or(Ok(()), |rank| Ok(win.epochs().unlock(rank)?))
}

/// `MPI_Win_lock_all`
pub fn win_lock_all<A: Abi>(assertion: c_int, win: &Window) -> Result {
    Ok(win.epochs().lock_all(lock_assertion::<A>(assertion)?)?)
}

/// `MPI_Win_unlock_all`
pub fn win_unlock_all<A: Abi>(win: &Window) -> Result {
    Ok(win.epochs().unlock_all()?)
}

/// `MPI_Win_flush`
#[inline(always)]
pub fn win_flush<A: Abi>(rank: c_int, win: &Window) -> Result {
    let Some(rank) = member::<A>(win, rank)? else { return Ok(()) };
    Ok(win.epochs().flush(rank)?)
}

/// `MPI_Win_flush_local`
#[inline(always)]
pub fn win_flush_local<A: Abi>(rank: c_int, win: &Window) -> Result {
    let Some(rank) = member::<A>(win, rank)? else { return Ok(()) };
    Ok(win.epochs().flush_local(rank)?)
}

/// `MPI_Win_flush_all`
pub fn win_flush_all<A: Abi>(win: &Window) -> Result {
    Ok(win.epochs().flush_all()?)
}

/// `MPI_Win_flush_local_all`
pub fn win_flush_local_all<A: Abi>(win: &Window) -> Result {
    Ok(win.epochs().flush_local_all()?)
}

/// `MPI_Win_sync`
pub fn win_sync<A: Abi>(win: &Window) -> Result {
    win.epochs().sync();
    Ok(())
}
