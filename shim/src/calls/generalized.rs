//! Generalized requests, and the calling of their functions in either language.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use halyard_runtime::p2p::{Source, Tag};
use halyard_runtime::request::{self, Callbacks, Status};

use crate::prelude::*;

/// The program's functions, which return error codes.
struct Functions<A: Abi> {
    query: Box<Query<A>>,
    free: Box<dyn Fn() -> c_int + Send + Sync>,
    cancel: Box<dyn Fn(c_int) -> c_int + Send + Sync>,
}

type Query<A> = dyn Fn(&mut RawStatus<A>) -> c_int + Send + Sync;

impl<A: Abi> Functions<A> {
    /// Any of them may be missing.
    fn of_c([query, free, cancel]: [Callback; 3], state: usize) -> Self {
        // SAFETY: these are the types that the standard gives them, and the program gave them for this state.
        unsafe {
            let query = query.function::<unsafe extern "C" fn(usize, *mut RawStatus<A>) -> c_int>();
            let free = free.function::<unsafe extern "C" fn(usize) -> c_int>();
            let cancel = cancel.function::<unsafe extern "C" fn(usize, c_int) -> c_int>();
            Self {
                query: Box::new(move |status| query.map_or(0, |query| query(state, status))),
                free: Box::new(move || free.map_or(0, |free| free(state))),
                cancel: Box::new(move |is_complete| cancel.map_or(0, |cancel| cancel(state, is_complete))),
            }
        }
    }

    fn of_fortran([query, free, cancel]: [Callback; 3], state: Arc<FortranState>) -> Self {
        let (of_query, of_free) = (state.clone(), state.clone());
        // SAFETY: as in `of_c`.
        unsafe {
            let query = query.function::<unsafe extern "C" fn(*mut i64, *mut RawStatus<A>, *mut c_int)>();
            let free = free.function::<unsafe extern "C" fn(*mut i64, *mut c_int)>();
            let cancel = cancel.function::<unsafe extern "C" fn(*mut i64, *mut c_int, *mut c_int)>();
            Self {
                query: Box::new(move |status| {
                    of_query.lend(query, |query, it, code| query(it, status, code))
                }),
                free: Box::new(move || of_free.lend(free, |free, it, code| free(it, code))),
                cancel: Box::new(move |mut done| {
                    state.lend(cancel, |cancel, it, code| cancel(it, &mut done, code))
                }),
            }
        }
    }
}

/// The standard passes `extra_state` by value, so the program's variable may be gone when a function runs. But
/// MPICH and Open MPI pass the variable itself, and programs count in it. So it is written only to record a change.
struct FortranState {
    value: AtomicI64,
    variable: usize,
}

impl FortranState {
    /// Has `call` run `function` with the state and an `ierror`, which it returns.
    fn lend<F>(&self, function: Option<F>, call: impl FnOnce(F, &mut i64, &mut c_int)) -> c_int {
        let before = self.value.load(Relaxed);
        let (mut value, mut code) = (before, 0);
        if let Some(function) = function {
            call(function, &mut value, &mut code);
        }
        if value != before {
            self.value.store(value, Relaxed);
            // SAFETY: a program that changes the state keeps its variable, as it must with other MPIs.
            unsafe { std::ptr::with_exposed_provenance_mut::<i64>(self.variable).write(value) };
        }
        code
    }
}

impl<A: Abi> Callbacks for Functions<A> {
    fn query(&self) -> Status {
        let mut raw = RawStatus::<A>::empty();
        let code = (self.query)(&mut raw);
        // The numbers only pass through, so a wildcard comes back as it went.
        Status {
            source: Source::Rank(Rank(raw.field(A::F_SOURCE) as u32)),
            tag: Some(Tag(raw.field(A::F_TAG))),
            len: raw.bytes() as usize,
            is_cancelled: raw.is_cancelled(),
            error: Error::check_callback(code, "query function").err(),
        }
    }

    fn free(&self) -> Result {
        Error::check_callback((self.free)(), "free function")
    }

    fn cancel(&self, is_complete: bool) -> Result {
        Error::check_callback((self.cancel)(is_complete.into()), "cancel function")
    }
}

/// `MPI_Grequest_start`
pub fn grequest_start<A: Abi>(
    query: Callback,
    free: Callback,
    cancel: Callback,
    state: State,
    request: RequestOut<A>,
) -> Result {
    let functions = match state {
        State::C(state) => Functions::<A>::of_c([query, free, cancel], state),
        State::Fortran { value, variable, .. } => Functions::of_fortran(
            [query, free, cancel],
            Arc::new(FortranState { value: value.into(), variable }),
        ),
    };
    request.give(request::start_generalized(Arc::new(functions)))
}

/// `MPI_Grequest_complete`
pub fn grequest_complete<A: Abi>(request: RequestHandle<A>) -> Result {
    request::complete_generalized(request.required()?)
}
