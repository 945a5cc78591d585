//! Placing a world's ranks on hosts, and having them started.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io::IsTerminal;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use halyard_pmi::mapping;

use super::host::{self, Host};
use super::plan::{MAX_RANKS, Part};
use super::world::World;
use super::{Launcher, environment};
use crate::link::{Assignment, Binding, Order, ProcessId, Program};
use crate::mpiexec::hostfile::HostSlots;
use crate::os::signal;

/// The host of each rank, without end: slot by slot, or if `dealt`, round robin over the hosts with a slot left.
fn hosts_in_rank_order(
    hosts: &[HostSlots],
    slots: impl Fn(&HostSlots) -> usize + Copy,
    dealt: bool,
) -> impl Iterator<Item = &String> {
    let rounds = if dealt { hosts.iter().map(slots).max().unwrap_or(1) } else { 1 };
    let share = move |round, host| if dealt { usize::from(round < slots(host)) } else { slots(host) };
    let round =
        move |round| hosts.iter().flat_map(move |host| std::iter::repeat_n(&host.name, share(round, host)));
    (0..rounds).flat_map(round).cycle()
}

impl Launcher {
    /// Adds a world, which starts once the helpers on all its hosts are ready.
    pub(super) fn add_world(&mut self, parts: Vec<Part>, spawner: Option<ProcessId>) -> Result<usize> {
        let (mut placed, mut programs) = (Vec::new(), Vec::new());
        let already_running = self.processes.living().count();
        for (appnum, part) in (0..).zip(&parts) {
            programs.push(self.program(part)?);
            let is_own = !part.hosts.is_empty() && part.hosts != self.own_hosts;
            let hosts = if is_own { part.hosts.clone() } else { self.own_hosts.clone() };
            let slots = |host: &HostSlots| self.plan.ranks_per_host.unwrap_or(host.slots) as usize;
            let count = part.count.map_or_else(|| hosts.iter().map(slots).sum(), |count| count as usize);
            ensure!(placed.len() + count <= MAX_RANKS as usize, "a job can have at most {MAX_RANKS} ranks");
            // The job's hosts go on filling where the last program left off.
            let taken = if is_own { 0 } else { already_running + placed.len() };
            let names: Vec<_> =
                hosts_in_rank_order(&hosts, slots, self.plan.deals_ranks).skip(taken).take(count).collect();
            for run in names.chunk_by(|a, b| a == b) {
                placed.extend(std::iter::repeat_n((appnum, self.host_named(run[0])?), run.len()));
            }
        }

        let world = self.worlds.len();
        let members =
            (0..).zip(&placed).map(|(rank, &(appnum, host))| self.processes.add(world, rank, appnum, host));
        let mut numbers = HashMap::new();
        let mut number_of = |host| {
            let next = numbers.len() as u32;
            *numbers.entry(host).or_insert(next)
        };
        let hosts: Vec<u32> = placed.iter().map(|&(_, host)| number_of(host)).collect();
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        self.worlds.push(World {
            name: format!("halyard-{}-{time:x}-{world}", std::process::id()),
            parts,
            programs,
            members: members.collect(),
            uninitialized: placed.len(),
            living: placed.len(),
            spawner,
            ..World::default()
        });
        self.worlds[world].values.preset([(mapping::KEY.to_owned(), mapping::format(&hosts))]);
        self.living_worlds.insert(world);
        Ok(world)
    }

    fn host_named(&mut self, name: &str) -> Result<usize> {
        let is_local = host::is_local(name);
        let is_it = |host: &Host| host.is_open() && if is_local { host.is_local } else { host.name == name };
        if let Some(index) = self.hosts.iter().position(is_it) {
            return Ok(index);
        }
        self.hosts.push(Host::connect(name, self.plan.remote_shell.as_deref(), self.settings.host_timeout)?);
        Ok(self.hosts.len() - 1)
    }

    /// The description of `part`, without the fields that depend on placement. Refuses a part that could only fail.
    fn program(&mut self, part: &Part) -> Result<Program> {
        let here = std::env::current_dir().context("cannot find the current directory")?;
        let within = |path: &Option<OsString>| {
            path.as_ref().map_or(here.clone(), |path| here.join(path)).into_os_string()
        };
        let (directory, fallback_directory) = (within(&part.directory), within(&part.fallback_directory));
        let mut program = Program {
            arguments: part.arguments.clone(),
            variables: environment::for_part(&self.plan, part, &directory)?,
            directory,
            fallback_directory,
            world_size: 0,
            local_size: 0,
            universe_size: 0,
            binding: Binding::None,
            ranks_on_host: 0,
            is_watched: std::io::stdout().is_terminal(),
            signals: *signal::INHERITED,
        };
        // A process that is adopted runs already.
        if self.adoptee.is_none()
            && let Some(warning) = environment::swap_in(&self.plan, part, &mut program)?
        {
            self.console.say(&warning);
        }
        Ok(program)
    }

    /// The living processes that compete for `host`'s cores.
    fn neighbours(&self, host: usize) -> impl Iterator<Item = ProcessId> {
        let identity = |host: usize| self.hosts[host].machine.as_ref().map(|machine| &machine.identity);
        let is_near = move |other| other == host || identity(other) == identity(host);
        self.processes.living().filter(move |(_, process)| is_near(process.host)).map(|(id, _)| id)
    }

    /// Whether every process is on one host, and so is every later one that names no other.
    pub(super) fn has_one_host(&self) -> bool {
        self.hosts.len() == 1 && self.own_hosts.len() == 1
    }

    pub(super) fn universe_size(&self) -> u32 {
        let slots = |host: &HostSlots| self.plan.ranks_per_host.unwrap_or(host.slots);
        let room = match self.plan.parts.first().filter(|part| !part.hosts.is_empty()) {
            Some(part) => part.hosts.iter().map(slots).fold(0, u32::saturating_add),
            None => self.hosts[0].machine.as_ref().map_or(1, |machine| machine.cores),
        };
        self.plan.universe_size.unwrap_or(room.max(self.worlds[0].members.len() as u32))
    }

    /// Starts each world that was waiting only for its hosts.
    pub(super) fn start_ready_worlds(&mut self) {
        for index in self.living_worlds.clone() {
            let world = &self.worlds[index];
            let is_ready = |&member: &ProcessId| self.hosts[self.processes[member].host].machine.is_some();
            if !world.is_ordered && world.living == world.members.len() && world.members.iter().all(is_ready)
            {
                self.start_world(index);
            }
        }
    }

    fn start_world(&mut self, index: usize) {
        self.worlds[index].is_ordered = true;
        let programs = std::mem::take(&mut self.worlds[index].programs);
        let (world, universe_size) = (&self.worlds[index], self.universe_size());
        if let Some((pid, socket)) = self.adoptee.take() {
            self.hosts[0].placed += 1;
            return self.hosts[0].order(&Order::Adopt { process: world.members[0], pid, socket });
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let mut local_sizes = HashMap::<_, u32>::new();
        for &member in &world.members {
            let (host, appnum) = (self.processes[member].host, self.processes[member].appnum);
            let local_size = local_sizes.entry(host).or_default();
            groups.entry((host, appnum)).or_default().push((member, *local_size));
            *local_size += 1;
        }
        for ((host, appnum), members) in groups {
            let neighbours: Vec<_> = self.neighbours(host).collect();
            let assign = |(process, local_rank): (ProcessId, u32)| Assignment {
                process,
                rank: self.processes[process].rank,
                local_rank,
                node_rank: self.hosts[host].placed + local_rank,
                index_on_host: neighbours.partition_point(|&other| other < process) as u32,
                reads_input: process.index == 0,
            };
            let ranks = members.into_iter().map(assign).collect();
            let ranks_on_host = neighbours.len() as u32;
            let fits =
                self.hosts[host].machine.as_ref().is_some_and(|machine| ranks_on_host <= machine.cores);
            self.hosts[host].is_oversubscribed = !fits;
            // The first world is pinned over all the cores, so spawned ones are not pinned.
            let binding = match self.plan.binding {
                Some(binding) if index == 0 => binding,
                None if index == 0 && fits && ranks_on_host > 1 => Binding::Share,
                _ => Binding::None,
            };
            let (world_size, local_size) = (world.members.len() as u32, local_sizes[&host]);
            let common = programs[appnum as usize].clone();
            let program = Program { world_size, local_size, universe_size, binding, ranks_on_host, ..common };
            self.hosts[host].order(&Order::Start { program, ranks });
        }
        local_sizes.into_iter().for_each(|(host, count)| self.hosts[host].placed += count);
    }
}
