//! The processes that the launcher runs, and the `MPI_COMM_WORLD`s that they form.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use halyard_pmi::spawn::SpawnCommand;

use super::plan::Part;
use super::values::Values;
use crate::link::{ProcessId, Program};

/// The job's first ranks, or those of one spawn.
#[derive(Default)]
pub struct World {
    pub name: String,
    pub parts: Vec<Part>,
    /// One for each part, until it is ordered.
    pub programs: Vec<Program>,
    /// By rank.
    pub members: Vec<ProcessId>,
    pub values: Values,
    /// Whether the helpers have been told to start it.
    pub is_ordered: bool,
    /// Members that have not yet called `MPI_Init`.
    pub uninitialized: usize,
    /// Members that have not ended.
    pub living: usize,
    /// Members that wait at the barrier.
    pub at_barrier: usize,
    /// Whether one of them is in `MPI_Init`, which cannot do without a member that has ended.
    pub needs_everyone: bool,
    /// The spawning process, which waits until every member has called `MPI_Init`.
    pub spawner: Option<ProcessId>,
    /// It could not be started whole, so what happens to its members is of no interest.
    pub is_abandoned: bool,
}

impl World {
    /// Frees what only living members need. A report may still name the others.
    pub fn retire(&mut self) {
        (self.name, self.parts, self.programs, self.values) = Default::default();
    }
}

/// How far a process has come with MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Uninitialized,
    Initialized,
    Finalized,
    Aborted,
}

pub struct Process {
    pub world: usize,
    pub rank: u32,
    pub appnum: u32,
    pub host: usize,
    /// Known once it runs.
    pub pid: Option<u32>,
    pub stage: Stage,
    /// How often it has greeted the launcher. A script may run several MPI programs, one after the other.
    pub greetings: u32,
    pub has_ended: bool,
    pub is_at_barrier: bool,
    /// The programs of a spawn whose last program is still to come.
    pub partial_spawn: Vec<SpawnCommand>,
}

impl Process {
    /// What begins each of its lines under `--tag-output`.
    pub fn tag(&self) -> String {
        if self.world == 0 { format!("[{}] ", self.rank) } else { format!("[{}.{}] ", self.world, self.rank) }
    }
}

/// Every process, for ever: an id is never reused.
#[derive(Default)]
pub struct Processes {
    all: Vec<Process>,
    living: BTreeSet<ProcessId>,
}

impl Processes {
    pub fn add(&mut self, world: usize, rank: u32, appnum: u32, host: usize) -> ProcessId {
        let stage = Stage::Uninitialized;
        let id = ProcessId { index: self.all.len() as u32 };
        self.living.insert(id);
        self.all.push(Process {
            world,
            rank,
            appnum,
            host,
            pid: None,
            stage,
            greetings: 0,
            has_ended: false,
            is_at_barrier: false,
            partial_spawn: Vec::new(),
        });
        id
    }

    /// Returns whether it was living.
    pub fn end(&mut self, id: ProcessId) -> bool {
        self[id].has_ended = true;
        self.living.remove(&id)
    }

    pub fn get(&self, id: ProcessId) -> Option<&Process> {
        self.all.get(id.index as usize)
    }

    pub fn living(&self) -> impl Iterator<Item = (ProcessId, &Process)> {
        self.living.iter().map(|&id| (id, &self[id]))
    }
}

impl Index<ProcessId> for Processes {
    type Output = Process;

    fn index(&self, id: ProcessId) -> &Process {
        &self.all[id.index as usize]
    }
}

impl IndexMut<ProcessId> for Processes {
    fn index_mut(&mut self, id: ProcessId) -> &mut Process {
        &mut self.all[id.index as usize]
    }
}
