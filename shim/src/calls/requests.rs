//! Starting, completing, cancelling and freeing requests.

use halyard_runtime::request::{self, Found, Manner};

use crate::prelude::*;
use crate::request::{Completions, Handles};

type Requests<A> = ArrayOut<RequestHandle<A>>;

#[inline(always)]
fn one<A: Abi>(
    handle: &mut RequestHandle<A>,
    manner: Manner,
    flag: Option<IntOut>,
    status: StatusOut<A>,
) -> Result {
    let mut list = Completions::one(std::slice::from_mut(handle), status);
    let is_complete = request::complete_all(&mut list, manner)?;
    flag.map_or(Ok(()), |flag| flag.set(is_complete)).and(list.outcome())
}

#[inline(always)]
fn all<A: Abi>(
    handles: impl Handles<A>,
    manner: Manner,
    flag: Option<IntOut>,
    statuses: StatusesOut<A>,
) -> Result {
    let mut list = Completions::many(handles, statuses, None);
    let are_complete = request::complete_all(&mut list, manner)?;
    flag.map_or(Ok(()), |flag| flag.set(are_complete)).and(list.outcome())
}

fn any<A: Abi>(
    handles: impl Handles<A>,
    manner: Manner,
    index: IntOut,
    flag: Option<IntOut>,
    status: StatusOut<A>,
) -> Result {
    let mut list = Completions::one(handles, status);
    let found = request::complete_some(&mut list, manner, 1)?;
    if found == Found::NoneActive {
        status.update(|status| *status = RawStatus::empty());
    }
    index.set_or_undefined::<A>((found == Found::Complete(1)).then_some(list.last_index))?;
    flag.map_or(Ok(()), |flag| flag.set(found != Found::Complete(0))).and(list.outcome())
}

fn some<A: Abi>(
    handles: impl Handles<A>,
    manner: Manner,
    outcount: IntOut,
    indices: ArrayOut<c_int>,
    statuses: StatusesOut<A>,
) -> Result {
    ensure!(handles.as_ref().is_empty() || !indices.is(0), Arg, "indices is a null pointer");
    let mut list = Completions::many(handles, statuses, Some(indices));
    let found = request::complete_some(&mut list, manner, usize::MAX)?;
    outcount.set_or_undefined::<A>(if let Found::Complete(count) = found { Some(count) } else { None })?;
    list.outcome()
}

/// `MPI_Wait`
#[inline(always)]
pub fn wait<A: Abi>(request: Requests<A>, status: StatusOut<A>) -> Result {
    one(&mut request.first(1)?[0], Manner::Wait, None, status)
}

/// `MPI_Test`
#[inline(always)]
pub fn test<A: Abi>(request: Requests<A>, flag: IntOut, status: StatusOut<A>) -> Result {
    one(&mut request.first(1)?[0], Manner::Test, Some(flag), status)
}

/// `MPI_Request_get_status`
pub fn request_get_status<A: Abi>(
    mut request: RequestHandle<A>,
    flag: IntOut,
    status: StatusOut<A>,
) -> Result {
    one(&mut request, Manner::Inspect, Some(flag), status)
}

/// `MPI_Waitall`
#[inline(always)]
pub fn waitall<A: Abi>(count: usize, requests: Requests<A>, statuses: StatusesOut<A>) -> Result {
    all(requests.first(count)?, Manner::Wait, None, statuses)
}

/// `MPI_Waitany`
pub fn waitany<A: Abi>(count: usize, requests: Requests<A>, index: IntOut, status: StatusOut<A>) -> Result {
    any(requests.first(count)?, Manner::Wait, index, None, status)
}

/// The calls on lists that do not block.
macro_rules! tests {
    ($($manner:ident $array:ident: $all:ident $any:ident;)+) => {$(
        pub fn $all<A: Abi>(
            count: usize, requests: $array<RequestHandle<A>>, flag: IntOut, statuses: StatusesOut<A>,
        ) -> Result {
            all(requests.first(count)?, Manner::$manner, Some(flag), statuses)
        }

        pub fn $any<A: Abi>(
            count: usize, requests: $array<RequestHandle<A>>, index: IntOut, flag: IntOut, status: StatusOut<A>,
        ) -> Result {
            any(requests.first(count)?, Manner::$manner, index, Some(flag), status)
        }
    )+};
}

tests! {
    // `MPI_Testall`, `MPI_Testany`
    Test ArrayOut: testall testany;
    // `MPI_Request_get_status_all`, `MPI_Request_get_status_any`
    Inspect Array: request_get_status_all request_get_status_any;
}

macro_rules! somes {
    ($($manner:ident $array:ident: $name:ident;)+) => {$(
        pub fn $name<A: Abi>(
            count: usize, requests: $array<RequestHandle<A>>, outcount: IntOut, indices: ArrayOut<c_int>,
            statuses: StatusesOut<A>,
        ) -> Result {
            some(requests.first(count)?, Manner::$manner, outcount, indices, statuses)
        }
    )+};
}

somes! {
    // `MPI_Waitsome`
    Wait ArrayOut: waitsome;
    // `MPI_Testsome`
    Test ArrayOut: testsome;
    // `MPI_Request_get_status_some`
    Inspect Array: request_get_status_some;
}

/// `MPI_Start`
pub fn start<A: Abi>(request: RequestOut<A>) -> Result {
    request.get().required()?.start()
}

/// `MPI_Startall`
pub fn startall<A: Abi>(count: usize, requests: Array<RequestHandle<A>>) -> Result {
    requests.first(count)?.iter().try_for_each(|request| request.required()?.start())
}

/// `MPI_Cancel`
pub fn cancel<A: Abi>(request: RequestOut<A>) -> Result {
    request.get().required()?.cancel()
}

/// `MPI_Request_free`
pub fn request_free<A: Abi>(request: RequestOut<A>) -> Result {
    let outcome = request.get().required()?.free();
    // An error of the program's own callback comes after the request is gone.
    if outcome.as_ref().err().is_none_or(|error| error.user_code().is_some()) {
        request.set(Handle::null())?;
    }
    outcome
}
