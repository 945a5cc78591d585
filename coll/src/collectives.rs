//! One communicator's collectives: their numbering, and the choice between a schedule and the direct path.

use std::sync::Arc;

use halyard_btl::Outward;
use halyard_btl::shm::LargeCopy;
use halyard_pml::{PeerId, Pml};

use crate::direct::{self, Board};
use crate::kind::{Serial, Service};
use crate::members::{Cells, Layout, Team};
use crate::plan::Planner;
use crate::{Call, Collective, Error, Form, Members, Operator, Reduction, Schedule};

/// A communicator gets shared memory at this blocking call, which is about when it has paid for itself.
/// If that fails it tries again whenever the count has doubled.
const BUSY_AFTER: u64 = 16;

/// What holds for all communicators of a process.
#[derive(Debug, Default)]
pub struct Config {
    /// Whether every collective first compares the ranks' calls. All ranks must agree on this.
    pub strict: bool,
    /// Whether the ranks of this host outnumber its cores.
    pub crowded: bool,
    /// How many communicators may have shared memory at a time.
    pub max_boards: usize,
    /// Each that has it holds a clone.
    pub boards: Arc<()>,
}

/// The means by which a blocking collective waits.
pub trait Driver {
    /// The process's settings.
    fn config(&self) -> &Config;

    /// Lends the PML.
    fn with_pml<T>(&self, work: impl FnOnce(&mut Pml) -> T) -> T;

    /// Makes progress with everything else, without waiting.
    fn progress(&self);

    /// Whether messages beat the board at a large allgather or all-to-all of two ranks, on this processor.
    fn trades_by_messages(&self) -> bool {
        LargeCopy::default() == LargeCopy::Kernel
    }

    /// The same for a long broadcast, where messages have trays and the board has none.
    fn broadcasts_by_messages(&self) -> bool {
        Outward::shuns_read_lines()
    }

    /// Lets another process have this core.
    fn give_way(&self) {
        std::thread::yield_now();
    }

    /// Makes progress until `poll` has an answer, or the wait is called off. It is `peer` that must act.
    /// It does not sleep before it has polled 16 times.
    fn wait_for<T>(
        &self,
        peer: PeerId,
        poll: impl FnMut(&mut Pml) -> Option<Result<T, Error>>,
    ) -> Result<T, Error>;

    /// Lends a schedule to `plan`, and then runs it to its end.
    fn execute(&self, plan: impl FnOnce(&mut Schedule)) -> Result<(), Error>;
}

/// One rank's state for the collectives of one communicator. It allocates nothing until it is used.
#[derive(Default)]
pub struct Collectives {
    /// The collectives so far, by form.
    counts: [u64; 3],
    blocking_calls: u64,
    layout: Option<Layout>,
    board: Option<Box<Board>>,
    /// A failure during set-up leaves it open who has a board, so every later collective fails too.
    doom: Option<Box<Error>>,
}

impl Collectives {
    /// Plans `call` as the communicator's next collective.
    ///
    /// # Safety
    /// The call's buffers must stay valid, and otherwise unused, whenever the schedule runs.
    pub unsafe fn plan(
        &mut self,
        members: &dyn Members,
        config: &Config,
        call: &Call<'_>,
        schedule: &mut Schedule,
    ) {
        // Ranks may start a nonblocking collective on different sides of a blocking one. The standard forbids
        // it, but other MPIs let them and mpi4py's tests do. With one count for both, strict mode notices.
        let counts_as_blocking = config.strict && call.form == Form::Nonblocking;
        let form = if counts_as_blocking { Form::Blocking } else { call.form };
        let serial = Serial::new(next(&mut self.counts[form as usize]), form);
        let cells = self.layout.get_or_insert_with(|| Layout::of(members)).cells();
        Planner::new(schedule, members, cells, serial, serial.data_tag(call.kind)).plan(call, config.strict);
        if let Some(error) = &self.doom {
            schedule.fail(Error::clone(error));
        }
    }

    /// Runs a blocking `call`.
    ///
    /// # Safety
    /// The call's buffers must be valid.
    #[inline(always)]
    pub unsafe fn run(
        &mut self,
        members: &dyn Members,
        driver: &impl Driver,
        call: &Call<'_>,
    ) -> Result<(), Error> {
        if let (Some(board), Some(Layout::OneCell)) = (&mut self.board, &self.layout)
            // SAFETY: the caller's promise.
            && let Some(result) = unsafe { board.run(driver, call) }
        {
            next(&mut self.counts[Form::Blocking as usize]);
            return result;
        }
        // SAFETY: the caller's promise.
        unsafe { self.run_with_messages(members, driver, call) }
    }

    #[inline(never)]
    unsafe fn run_with_messages(
        &mut self,
        members: &dyn Members,
        driver: &impl Driver,
        call: &Call<'_>,
    ) -> Result<(), Error> {
        self.blocking_calls += 1;
        if self.blocking_calls >= BUSY_AFTER && self.blocking_calls.is_power_of_two() && self.board.is_none()
        {
            self.set_up_board(members, driver);
        }
        if let (Some(board), Some(Layout::Cells(cells))) = (&mut self.board, &self.layout)
            && spans_boards(call)
        {
            let serial = Serial::new(next(&mut self.counts[Form::Blocking as usize]), Form::Blocking);
            // SAFETY: the caller's promise.
            return unsafe { run_in_levels(board, cells, members, driver, serial, call) };
        }
        // SAFETY: the caller's promise, which lasts until `execute` has run the schedule.
        driver.execute(|schedule| unsafe { self.plan(members, driver.config(), call, schedule) })
    }

    /// Each cell decides for itself: the messages between cells are the same with a board and without.
    #[cold]
    fn set_up_board(&mut self, members: &dyn Members, driver: &impl Driver) {
        let cell = match self.layout.get_or_insert_with(|| Layout::of(members)) {
            Layout::OneCell => Team::group(members),
            Layout::Cells(cells) => cells.levels(0).cell,
            Layout::Apart => return,
        };
        if cell.size == 1 || members.remote_size() > 0 || driver.config().strict {
            return;
        }
        let serial = Serial::new(self.counts[Form::Blocking as usize], Form::Blocking);
        let board = direct::set_up(cell, members, driver, |plan| {
            let tag = serial.service_tag(Service::SetUp);
            driver.execute(|schedule| plan(Planner::new(schedule, members, None, serial, tag)))
        });
        match board {
            Ok(board) => self.board = board,
            Err(error) => self.doom = Some(Box::new(error)),
        }
    }
}

fn next(count: &mut u64) -> u64 {
    std::mem::replace(count, *count + 1)
}

fn spans_boards(call: &Call<'_>) -> bool {
    match call.collective {
        Collective::Barrier | Collective::Bcast { .. } => true,
        Collective::Allreduce(reduction) => matches!(reduction.operator, Operator::Predefined(..)),
        _ => false,
    }
}

/// Goes direct within the cell, and by a schedule between the cells' speakers.
unsafe fn run_in_levels(
    board: &mut Board,
    cells: &Cells,
    members: &dyn Members,
    driver: &impl Driver,
    serial: Serial,
    call: &Call<'_>,
) -> Result<(), Error> {
    let levels = cells.levels(if let Collective::Bcast { root, .. } = call.collective { root } else { 0 });
    // SAFETY: the caller vouches for the call's buffers, which are all that these steps use.
    let (gathered, result) = unsafe {
        match call.collective {
            Collective::Bcast { data, .. } => (Ok(()), Some(data.clone())),
            Collective::Allreduce(reduction) => {
                (board.reduce(driver, reduction, Some(0)), Some(reduction.input.at(reduction.output).into()))
            }
            _ => (board.barrier(driver), None),
        }
    };
    let Some(speakers) = levels.speakers else {
        // SAFETY: as above.
        return unsafe { board.conclude(driver, gathered, result.as_ref(), levels.speaker) };
    };
    let exchanged = driver.execute(|schedule| {
        let mut planner = Planner::new(schedule, members, None, serial, serial.data_tag(call.kind));
        match call.collective {
            Collective::Bcast { data, .. } => planner.bcast_in(speakers, data, levels.root),
            Collective::Allreduce(reduction) => {
                planner.allreduce_in(
                    speakers,
                    &Reduction { input: reduction.input.at(reduction.output), ..*reduction },
                );
            }
            _ => planner.disseminate(speakers),
        }
        if let Err(error) = gathered {
            schedule.fail(error);
        }
    });
    // SAFETY: as above.
    unsafe { board.conclude(driver, exchanged, result.as_ref(), levels.speaker) }
}
