//! The table of [`Operation`]s, and how progress advances them.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

use halyard_pml::{Waker, is_oversized};
use slab::Slab;

use super::{Engine, Guard};
use crate::datatype::Staged;
use crate::request::{Callbacks, Operation, Request, State, Status, Step, invalid, not_persistent};
use crate::{Result, ensure, error};

enum Phase {
    Inactive,
    Pending,
    /// Pending, and in a call to the program.
    Calling,
    Complete(Status),
}

struct Slot {
    /// Taken out while one of its methods runs.
    operation: Option<Box<dyn Operation>>,
    phase: Phase,
    is_persistent: bool,
    /// The program has freed its request, so nobody will collect it.
    is_freed: bool,
    /// It is pending, and progress advances it.
    is_driven: bool,
    /// It is in the queue of those to advance.
    is_ready: bool,
    /// The copies of array sections that it works on.
    staged: Vec<Staged>,
}

#[derive(Default)]
pub(crate) struct Operations {
    slots: Slab<Slot>,
    /// How many are driven.
    driven: usize,
    /// Those that may be able to go on. Only these cost a round of progress anything.
    ready: VecDeque<usize>,
}

impl Operations {
    pub fn has_driven(&self) -> bool {
        self.driven > 0
    }

    /// Has the next round of progress advance the operation at `key`, if there is still a driven one.
    fn wake(&mut self, key: usize) {
        if let Some(slot) = self.slots.get_mut(key).filter(|slot| slot.is_driven && !slot.is_ready) {
            slot.is_ready = true;
            self.ready.push_back(key);
        }
    }

    /// Wakes every driven operation, after an event that names none of them, such as a lost peer.
    pub fn wake_all(&mut self) {
        if self.has_driven() {
            (0..self.slots.capacity()).for_each(|key| self.wake(key));
        }
    }

    /// Gives back the memory that a burst of operations has left unused.
    pub fn trim(&mut self) {
        if is_oversized(self.slots.len(), self.slots.capacity()) {
            self.slots.shrink_to_fit();
            self.ready.shrink_to_fit();
        }
    }

    fn stop_driving(&mut self, key: usize) {
        self.driven -= usize::from(std::mem::take(&mut self.slots[key].is_driven));
    }

    /// How many have been started and not yet collected.
    pub fn active(&self) -> usize {
        self.slots.iter().filter(|(_, slot)| !slot.is_freed && !matches!(slot.phase, Phase::Inactive)).count()
    }

    /// Those that have been started and are not complete.
    pub fn pending(&self) -> impl Iterator<Item = &(dyn Operation + 'static)> {
        let pending = self.slots.iter().filter(|(_, slot)| matches!(slot.phase, Phase::Pending));
        pending.filter_map(|(_, slot)| slot.operation.as_deref())
    }

    /// Whether a generalized request is pending.
    pub fn has_generalized(&self) -> bool {
        self.pending().any(|operation| operation.callbacks().is_some())
    }

    fn slot(&mut self, key: usize) -> Result<&mut Slot> {
        self.slots.get_mut(key).filter(|slot| !slot.is_freed).ok_or_else(invalid)
    }

    fn add(&mut self, operation: Box<dyn Operation>, is_persistent: bool) -> usize {
        let (operation, phase) = (Some(operation), Phase::Inactive);
        self.slots.insert(Slot {
            operation,
            phase,
            is_persistent,
            is_freed: false,
            is_driven: false,
            is_ready: false,
            staged: Vec::new(),
        })
    }
}

impl Engine {
    /// An inactive request for `operation`, which the program starts.
    pub fn add_persistent(&mut self, operation: Box<dyn Operation>) -> Request {
        Request::of_operation(self.operations.add(operation, true))
    }

    /// Gives `action` the pending operation behind `request`, which must be a `T`. An error calls that `what`.
    pub fn with_pending<T: Operation, R>(
        &mut self,
        request: Request,
        what: &str,
        action: impl FnOnce(&mut T, &mut Self) -> Result<R>,
    ) -> Result<Option<R>> {
        let other_kind = || error!(Request, "the request is not {what}");
        let Some(key) = request.operation() else { return request.state(self).and(Err(other_kind())) };
        let is_pending = matches!(self.operations.slots.get(key).ok_or_else(invalid)?.phase, Phase::Pending);
        self.lend(key, |operation, engine| {
            let operation = (operation as &mut dyn Any).downcast_mut().ok_or_else(other_kind)?;
            is_pending.then(|| action(operation, engine)).transpose()
        })
    }

    /// Has the operation at `key` fill `staged` whenever it starts, and empty it whenever it is found complete.
    pub(crate) fn add_staged(&mut self, key: usize, staged: Staged) -> Result {
        self.operations.slot(key).map(|slot| slot.staged.push(staged))
    }

    /// Takes the operation out of its slot, so that `action` can use both it and the engine.
    fn lend<R>(&mut self, key: usize, action: impl FnOnce(&mut dyn Operation, &mut Self) -> R) -> R {
        let mut operation =
            self.operations.slots[key].operation.take().expect("no operation nests in itself");
        let result = action(&mut *operation, self);
        self.operations.slots[key].operation = Some(operation);
        result
    }

    fn queue_woken(&mut self) {
        while let Some(Waker(key)) = self.pml.next_woken().or_else(|| self.collectives.poller.next_woken()) {
            self.operations.wake(key as usize);
        }
    }

    /// Has progress advance the operation at `key`.
    fn drive(&mut self, key: usize) {
        if !std::mem::replace(&mut self.operations.slots[key].is_driven, true) {
            self.operations.driven += 1;
            self.has_chores = true;
        }
    }

    #[inline(never)]
    pub(crate) fn operation_state(&mut self, key: usize) -> Result<State> {
        let slot = self.operations.slot(key)?;
        if matches!(slot.phase, Phase::Pending)
            && !slot.is_driven
            && let Step::Done(status) = self.lend(key, |operation, engine| operation.advance(engine))
        {
            self.operations.slots[key].phase = Phase::Complete(status);
        }
        self.operations.wake(key);
        Ok(match self.operations.slots[key].phase {
            Phase::Inactive => State::Inactive,
            Phase::Pending | Phase::Calling => State::Pending,
            Phase::Complete(_) => State::Complete,
        })
    }

    fn callbacks(&self, key: usize) -> Option<Arc<dyn Callbacks>> {
        self.operations.slots[key].operation.as_ref()?.callbacks()
    }
}

impl Guard {
    /// A request for `operation`, which takes its first steps now.
    pub fn submit(&mut self, operation: Box<dyn Operation>) -> Request {
        let key = self.operations.add(operation, false);
        self.launch(key);
        Request::of_operation(key)
    }

    pub(crate) fn start_operation(&mut self, key: usize) -> Result {
        let slot = self.operations.slot(key)?;
        if !slot.is_persistent {
            return Err(not_persistent());
        }
        ensure!(matches!(slot.phase, Phase::Inactive), Request, "the request is active; wait for it first");
        slot.staged.iter_mut().for_each(Staged::copy_in);
        self.lend(key, |operation, engine| operation.start(engine))?;
        self.launch(key);
        Ok(())
    }

    fn launch(&mut self, key: usize) {
        let slot = &mut self.operations.slots[key];
        slot.phase = Phase::Pending;
        if slot.operation.as_ref().is_some_and(|operation| operation.is_driven()) {
            self.drive(key);
            self.advance(key);
        }
    }

    /// Advances the operations that have been woken. True if any moved.
    pub(super) fn advance_operations(&mut self) -> bool {
        self.queue_woken();
        let mut moved = false;
        let mut due = self.operations.ready.len();
        while due > 0 {
            due -= 1;
            // A call to the program may make progress, and so empty the queue or remove an operation.
            let Some(key) = self.operations.ready.pop_front() else { break };
            if self
                .operations
                .slots
                .get_mut(key)
                .is_some_and(|slot| std::mem::take(&mut slot.is_ready) && slot.is_driven)
                && self.advance(key)
            {
                // The next collective on the same segment may have been waiting for this one.
                self.queue_woken();
                (moved, due) = (true, self.operations.ready.len());
            }
        }
        if std::mem::take(&mut self.collectives.has_moved) {
            self.watchdog.note_activity();
            moved = true;
        }
        // Their sends may have polled and woken others, which counts as movement so that the caller does not sleep.
        self.queue_woken();
        moved || !self.operations.ready.is_empty()
    }

    /// Advances a driven operation as far as it goes. True if it ended or called the program.
    fn advance(&mut self, key: usize) -> bool {
        let mut moved = false;
        while matches!(self.operations.slots[key].phase, Phase::Pending) {
            match self.lend(key, |operation, engine| operation.advance(engine)) {
                Step::Waiting => {
                    self.lend(key, |operation, engine| operation.wake_on(&mut engine.pml, Waker(key as u32)));
                    break;
                }
                Step::Call(call) => {
                    self.operations.slots[key].phase = Phase::Calling;
                    self.unlocked(call);
                    self.operations.slots[key].phase = Phase::Pending;
                }
                Step::Done(status) => {
                    self.operations.stop_driving(key);
                    let slot = &mut self.operations.slots[key];
                    slot.phase = Phase::Complete(status);
                    if slot.is_freed {
                        // The program gave up the request, and with it any error.
                        let _ = self.remove(key);
                    }
                    return true;
                }
            }
            moved = true;
        }
        moved
    }

    fn remove(&mut self, key: usize) -> Result {
        let callbacks = self.callbacks(key);
        let slot = self.operations.slots.remove(key);
        self.unlocked(|| {
            drop(slot);
            callbacks.map_or(Ok(()), |callbacks| callbacks.free())
        })
    }

    pub(crate) fn inspect_operation(&mut self, key: usize) -> Status {
        self.operations.slots[key].staged.iter_mut().for_each(Staged::copy_out);
        match (self.callbacks(key), &self.operations.slots[key].phase) {
            (Some(callbacks), _) => self.unlocked(|| callbacks.query()),
            (None, Phase::Complete(status)) => status.clone(),
            (None, _) => Status::EMPTY,
        }
    }

    #[inline(never)]
    pub(crate) fn collect_operation(&mut self, key: usize) -> (Status, bool) {
        let mut status = self.inspect_operation(key);
        let slot = &mut self.operations.slots[key];
        slot.phase = Phase::Inactive;
        let is_freed = !slot.is_persistent;
        if is_freed && let Err(error) = self.remove(key) {
            status.error = Some(error);
        }
        (status, is_freed)
    }

    pub(crate) fn cancel_operation(&mut self, key: usize) -> Result {
        match (self.callbacks(key), self.operation_state(key)?) {
            (Some(callbacks), state) => self.unlocked(|| callbacks.cancel(state == State::Complete)),
            (None, State::Pending) => self.lend(key, |operation, engine| operation.cancel(engine)),
            (None, State::Inactive) => {
                Err(error!(Request, "the request is not active, so cannot be cancelled"))
            }
            (None, State::Complete) => Ok(()),
        }
    }

    /// Removes an operation that has just ended, if the program freed its request before.
    pub(crate) fn remove_if_freed(&mut self, request: Request) -> Result {
        let Some(key) = request.operation() else { return Ok(()) };
        if !self.operations.slots[key].is_freed {
            return Ok(());
        }
        self.operations.stop_driving(key);
        self.remove(key)
    }

    pub(crate) fn free_operation(&mut self, key: usize) -> Result {
        let state = self.operation_state(key)?;
        self.lend(key, |operation, _| operation.abandon());
        if state != State::Pending {
            return self.remove(key);
        }
        self.operations.slots[key].is_freed = true;
        self.drive(key);
        self.operations.wake(key);
        // A program that only starts and frees requests makes no other call that would remove those that have ended.
        self.progress();
        Ok(())
    }
}
