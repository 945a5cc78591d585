//! Waiting for and testing lists of requests. One request is a list of one.

use super::{Request, State, Status};
use crate::Result;
use crate::engine::{self, Engine, Guard};

/// The program's requests, and where their results go.
pub trait List {
    /// How many there are.
    fn count(&self) -> usize;
    /// The request at `index`, or `None` for the null request.
    fn get(&self, index: usize) -> Result<Option<Request>>;
    /// Takes the result at `index`: `None` for a null or inactive request. Indices come in rising order.
    fn report(&mut self, index: usize, status: Option<Status>, is_freed: bool);
    /// Reports requests from `start` on as freed, for as long as `collect` has a result with no error, and
    /// returns the next index. It may stop sooner. Every index before `start` has been reported.
    fn report_run(&mut self, start: usize, collect: impl FnMut(Request) -> Option<Status>) -> usize;
}

/// The three families of completion calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// Blocks, and frees what is complete.
    Wait,
    /// Does not block, and frees what is complete.
    Test,
    /// Neither blocks nor frees.
    Inspect,
}

/// What [`complete_some`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    /// Every request is null or inactive.
    NoneActive,
    /// This many were complete, and are reported.
    Complete(usize),
}

/// Reports every request if none is pending, which is then the answer, and otherwise reports none.
#[inline(always)]
pub fn complete_all(list: &mut impl List, manner: Manner) -> Result<bool> {
    let mut engine = engine::lock();
    if manner != Manner::Wait && has_pending(&mut engine, list)? {
        engine.poll_for_messages();
        if has_pending(&mut engine, list)? {
            return Ok(false);
        }
    }
    let mut index = 0;
    while index < list.count() {
        if manner != Manner::Inspect {
            index = list.report_run(index, |request| request.collect_plain(&mut engine));
        }
        if index < list.count() {
            match list.get(index)? {
                Some(request) if request.settle(&mut engine)? == State::Complete => {
                    report(&mut engine, list, index, request, manner);
                }
                _ => list.report(index, None, false),
            }
            index += 1;
        }
    }
    Ok(true)
}

/// Reports up to `limit` complete requests.
#[inline]
pub fn complete_some(list: &mut impl List, manner: Manner, limit: usize) -> Result<Found> {
    let mut engine = engine::lock();
    // A request that is complete already must not keep the others from moving.
    let first = if manner == Manner::Wait {
        engine.progress();
        let look = |engine: &mut Engine| first_complete(engine, list);
        engine.wait_until(|engine| Some(look(engine)).filter(|it| !matches!(it, Ok(First::Pending))))?
    } else {
        engine.poll_for_messages();
        first_complete(&mut engine, list)?
    };
    let first = match first {
        First::NoneActive => return Ok(Found::NoneActive),
        First::Pending => return Ok(Found::Complete(0)),
        First::At(index) => index,
    };
    let mut found = 0;
    for index in first..list.count() {
        if let Some(request) = list.get(index)?
            && request.state(&mut engine)? == State::Complete
        {
            report(&mut engine, list, index, request, manner);
            found += 1;
            if found == limit {
                break;
            }
        }
    }
    Ok(Found::Complete(found))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum First {
    NoneActive,
    Pending,
    At(usize),
}

fn first_complete(engine: &mut Engine, list: &impl List) -> Result<First> {
    let mut first = First::NoneActive;
    for index in 0..list.count() {
        match list.get(index)?.map(|request| request.state(engine)).transpose()? {
            Some(State::Complete) => return Ok(First::At(index)),
            Some(State::Pending) => first = First::Pending,
            Some(State::Inactive) | None => {}
        }
    }
    Ok(first)
}

#[inline(always)]
fn has_pending(engine: &mut Engine, list: &impl List) -> Result<bool> {
    for index in 0..list.count() {
        if let Some(request) = list.get(index)?
            && request.state(engine)? == State::Pending
        {
            return Ok(true);
        }
    }
    Ok(false)
}

#[inline(always)]
fn report(engine: &mut Guard, list: &mut impl List, index: usize, request: Request, manner: Manner) {
    let (status, is_freed) =
        if manner == Manner::Inspect { (request.inspect(engine), false) } else { request.collect(engine) };
    list.report(index, Some(status), is_freed);
}
