//! The answers to the ranks' PMI-1 requests.

use std::collections::hash_map::Entry;

use anyhow::Result;
use halyard_pmi::spawn::SpawnRequest;
use halyard_pmi::wire::{self, Message};

use super::Launcher;
use super::ending::{Failure, LAST_WORDS};
use super::plan::Part;
use super::world::Stage;
use crate::link::{Order, ProcessId};
use crate::mpiexec::hostfile;

pub(super) fn success(command: &str) -> Message {
    Message::new(command).with("rc", 0)
}

pub(super) fn refusal(command: &str, reason: &str) -> Message {
    Message::new(command).with("rc", -1).with("msg", wire::escape(reason.as_bytes()))
}

fn with_maxima(message: Message) -> Message {
    message.with("kvsname_max", 256).with("keylen_max", 64).with("vallen_max", 1024)
}

impl Launcher {
    /// Writes `message` to a process's PMI socket.
    pub(super) fn tell(&mut self, process: ProcessId, message: &Message) {
        let bytes = message.to_string().into_bytes();
        self.hosts[self.processes[process].host].order(&Order::Pmi { process, bytes });
    }

    pub(super) fn on_request(&mut self, id: ProcessId, request: &Message) {
        let field = |key| request.get(key).unwrap_or_default().to_owned();
        let process = &mut self.processes[id];
        let world = &mut self.worlds[process.world];
        let reply = match request.command() {
            "init" => self.welcome(id, request),
            halyard_pmi::watch::COMMAND => return self.on_bulletin(id, request),
            "get_maxes" => with_maxima(success("maxes")),
            "get_appnum" => success("appnum").with("appnum", process.appnum),
            "get_my_kvsname" => success("my_kvsname").with("kvsname", self.space_of(id)),
            "get_universe_size" => success("universe_size").with("size", self.universe_size()),
            "put" => self.put(id, request),
            "get" => return self.get(id, request),
            "barrier_in" => {
                world.needs_everyone |= request.get("among_living").is_none();
                world.at_barrier += usize::from(!std::mem::replace(&mut process.is_at_barrier, true));
                return self.check_barrier(self.processes[id].world);
            }
            "finalize" => {
                process.stage = Stage::Finalized;
                success("finalize_ack")
            }
            "announce" => {
                process.stage = if field("running") == "1" { Stage::Initialized } else { Stage::Finalized };
                return;
            }
            "abort" => {
                process.stage = Stage::Aborted;
                return self.fail(id, Failure::Aborted(request.number("exitcode").unwrap_or(1)));
            }
            "publish_name" => match self.published.entry(field("service")) {
                Entry::Occupied(_) => refusal("publish_result", "it is already published"),
                Entry::Vacant(entry) => {
                    entry.insert(field("port"));
                    success("publish_result")
                }
            },
            "lookup_name" => match self.published.get(&field("service")) {
                Some(port) => success("lookup_result").with("port", port),
                None => refusal("lookup_result", "it is not published"),
            },
            "unpublish_name" => match self.published.remove(&field("service")) {
                Some(_) => success("unpublish_result"),
                None => refusal("unpublish_result", "it is not published"),
            },
            "spawn" => match self.spawn(id, request) {
                Ok(()) => return,
                Err(error) => refusal("spawn_result", &format!("{error:#}")),
            },
            unknown => return self.fail(id, Failure::Garbled(format!("{unknown:?} is not a PMI-1 command"))),
        };
        self.tell(id, &reply);
    }

    /// The name of the space that a process puts values in. Each MPI program that it runs gets a new one.
    fn space_of(&self, id: ProcessId) -> String {
        let process = &self.processes[id];
        format!("{}.{}", self.worlds[process.world].name, process.greetings.max(1))
    }

    fn welcome(&mut self, id: ProcessId, request: &Message) -> Message {
        if request.get("pmi_version") != Some("1") {
            return refusal("response_to_init", "only PMI-1 is served")
                .with("pmi_version", 1)
                .with("pmi_subversion", 1);
        }
        self.count_greeting(id);
        let process = &self.processes[id];
        let host = &self.hosts[process.host];
        with_maxima(
            Message::new("response_to_init").with("pmi_version", 1).with("pmi_subversion", 1).with("rc", 0),
        )
        .with("appnum", process.appnum)
        .with("kvsname", self.space_of(id))
        .with("size", self.universe_size())
        .with("launcher_pid", host.machine.as_ref().map_or(0, |machine| machine.helper_pid))
        .with("only_host", u8::from(self.has_one_host()))
        .with("stats", u8::from(self.plan.stats))
        .with("oversubscribed", u8::from(host.is_oversubscribed))
    }

    /// A spawn has succeeded once its processes have all come this far, and so can meet their parents.
    fn count_greeting(&mut self, id: ProcessId) {
        let process = &mut self.processes[id];
        let world = process.world;
        process.stage = Stage::Initialized;
        process.greetings += 1;
        self.worlds[world].uninitialized -= usize::from(process.greetings == 1);
        if self.worlds[world].uninitialized == 0 {
            self.answer_spawner(world, Ok(()));
        }
    }

    /// Ends the barrier once every living member is at it.
    pub(super) fn check_barrier(&mut self, index: usize) {
        if self.worlds[index].at_barrier > 0 {
            self.hasten_ending(LAST_WORDS);
        }
        let world = &self.worlds[index];
        if world.at_barrier == 0 || world.is_abandoned || self.ending.is_some() {
            return;
        }
        let is_over = world.at_barrier == world.living;
        // A job that survives lost ranks looks for missing members only when the barrier ends.
        let may_lack_one =
            world.needs_everyone && world.uninitialized > 0 && world.living < world.members.len();
        if may_lack_one && (is_over || !self.plan.keep_going) {
            let never_came = |&id: &ProcessId| {
                let process = &self.processes[id];
                process.has_ended && process.stage == Stage::Uninitialized && !self.watch.is_lost(id)
            };
            for absent in world.members.iter().copied().filter(never_came).collect::<Vec<_>>() {
                self.fail(absent, Failure::NeverInitialized);
                if self.ending.is_some() {
                    return;
                }
            }
        }
        if is_over {
            for member in self.worlds[index].members.clone() {
                if std::mem::take(&mut self.processes[member].is_at_barrier) {
                    self.tell(member, &success("barrier_out"));
                    self.watch.note_change(member);
                }
            }
            (self.worlds[index].at_barrier, self.worlds[index].needs_everyone) = (0, false);
        }
    }

    /// Takes one program of a spawn. The answer follows the last, once all its processes have greeted.
    fn spawn(&mut self, id: ProcessId, message: &Message) -> Result<()> {
        let request = match SpawnRequest::parse(message) {
            Ok(request) => request,
            Err(error) => {
                self.fail(id, Failure::Garbled(error.to_string()));
                return Ok(());
            }
        };
        self.processes[id].partial_spawn.push(request.command);
        if !request.is_last {
            return Ok(());
        }
        anyhow::ensure!(self.ending.is_none(), "the job is ending");
        let mut parts = Vec::new();
        for command in std::mem::take(&mut self.processes[id].partial_spawn) {
            anyhow::ensure!(command.count > 0, "cannot spawn 0 processes of {}", command.program.display());
            let mut hosts = Vec::new();
            if let Some(list) = command.hint("host").or(command.hint("hosts")) {
                hosts = hostfile::parse_list(&list.to_string_lossy())?;
            } else if let Some(path) = command.hint("hostfile") {
                hosts = hostfile::read(path.as_ref())?;
            }
            parts.push(Part {
                arguments: [&command.program].into_iter().chain(&command.arguments).cloned().collect(),
                count: Some(command.count),
                hosts,
                directory: command.hint("wdir").cloned(),
                fallback_directory: command.hint("path").cloned(),
                variables: vec![("PMI_SPAWNED".into(), "1".into())],
            });
        }
        let world = self.add_world(parts, Some(id))?;
        self.worlds[world].values.preset(request.values);
        self.start_ready_worlds();
        Ok(())
    }

    /// Tells whoever spawned `world` how that went.
    pub(super) fn answer_spawner(&mut self, world: usize, outcome: Result<(), &str>) {
        if let Some(spawner) = self.worlds[world].spawner.take() {
            self.tell(
                spawner,
                &outcome.map_or_else(|reason| refusal("spawn_result", reason), |()| success("spawn_result")),
            );
        }
    }
}
