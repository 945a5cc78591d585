//! The processes that the launcher runs, and the `MPI_COMM_WORLD`s that they form.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use halyard_pmi::spawn::SpawnCommand;

use super::plan::Part;
use crate::link::ProcessId;

/// The job's first ranks, or those of one spawn.
pub struct World {
    pub name: String,
    pub parts: Vec<Part>,
    /// By rank.
    pub members: Vec<ProcessId>,
    /// What every member can get from the start, by key.
    pub presets: HashMap<String, String>,
    /// Whether the helpers have been told to start it.
    pub is_ordered: bool,
    /// Members that have not yet called `MPI_Init`.
    pub uninitialized: usize,
    /// Members that have not ended.
    pub living: usize,
    /// Members that wait at the barrier.
    pub at_barrier: usize,
    /// Who waits to hear that every member has called `MPI_Init`.
    pub spawner: Option<ProcessId>,
    /// It could not be started whole, so what happens to its members is of no interest.
    pub is_abandoned: bool,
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
pub struct Processes(Vec<Process>);

impl Processes {
    pub fn add(&mut self, world: usize, rank: u32, appnum: u32, host: usize) -> ProcessId {
        let stage = Stage::Uninitialized;
        self.0.push(Process {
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
        ProcessId { index: self.0.len() as u32 - 1 }
    }

    pub fn get(&self, id: ProcessId) -> Option<&Process> {
        self.0.get(id.index as usize)
    }

    pub fn living(&self) -> impl Iterator<Item = (ProcessId, &Process)> {
        (0..).map(|index| ProcessId { index }).zip(&self.0).filter(|(_, process)| !process.has_ended)
    }
}

impl Index<ProcessId> for Processes {
    type Output = Process;

    fn index(&self, id: ProcessId) -> &Process {
        &self.0[id.index as usize]
    }
}

impl IndexMut<ProcessId> for Processes {
    fn index_mut(&mut self, id: ProcessId) -> &mut Process {
        &mut self.0[id.index as usize]
    }
}
