//! Spawning. The root opens a port and has the launcher start the children, who connect in `MPI_Init`.

use std::sync::Arc;

use zerocopy::{FromBytes, IntoBytes};

use super::private_pml::{PrivatePml, Reach};
use super::{SpawnCommand, port};
use crate::{Comm, Info, Rank, Result, environment, error, lifecycle};

/// The info keys that the launcher acts on. Others are not passed on, as another launcher may choke on them.
const HINTS: [&str; 5] = ["wdir", "path", "host", "hosts", "hostfile"];

impl Comm {
    /// `MPI_Comm_spawn_multiple`. Only `root` asks for the `commands`. Every member is told through `count`
    /// how many processes were asked for, whether or not they then start.
    pub fn spawn(
        &self,
        root: Rank,
        commands: impl FnOnce() -> Result<Vec<SpawnCommand>>,
        count: &mut usize,
    ) -> Result<Option<Arc<Self>>> {
        self.require_intra()?;
        let mut asked = Vec::new();
        let total = self.told_by_leader(root, || {
            asked = commands()?;
            asked.iter_mut().for_each(|command| command.hints.retain(|(key, _)| HINTS.contains(&&**key)));
            Ok(asked.iter().map(|command| command.count as usize).sum::<usize>().as_bytes().into())
        })?;
        *count = usize::read_from_bytes(&total).expect("the root sent a word");

        let mut call = self.at_leader(root, || {
            let process = lifecycle::process();
            let mut pml = PrivatePml::open(reach(&asked))?;
            let name = port::name_of(pml.card());
            process.pmi.spawn(&asked, name.as_bytes()).map_err(|cause| error!(Spawn, "{cause}"))?;
            let children = pml.answer(&|| Ok(()))?;
            Ok((pml, children))
        })?;
        self.bridge_over(root, call.as_mut().map(|(pml, peer)| (pml, *peer)))
    }
}

/// Where the processes of `commands` may come to run.
fn reach(commands: &[SpawnCommand]) -> Reach {
    let is_here = |entry: &str| {
        let host = entry.split(':').next().unwrap_or_default().trim();
        ["localhost", "127.0.0.1", &environment::host_name()].contains(&host)
    };
    let stays = |command: &SpawnCommand| match command.hint("host").or(command.hint("hosts")) {
        Some(hosts) => hosts.to_string_lossy().split(',').all(is_here),
        None => command.hint("hostfile").is_none(),
    };
    let is_confined = lifecycle::process().pmi.is_confined_to_one_host();
    if is_confined && commands.iter().all(stays) { Reach::ThisHost } else { Reach::AnyHost }
}

/// The intercommunicator from `world` to those who spawned it, if any did.
pub fn meet_parents(world: &Comm) -> Result<Option<Arc<Comm>>> {
    let data = lifecycle::process().pmi.parent_data().map_err(|cause| error!(Spawn, "{cause}"))?;
    let Some(port) = data else { return Ok(None) };
    let parents = world.connect(Rank(0), || Ok((String::from_utf8_lossy(&port).into(), Info::default())))?;
    Ok(parents.inspect(|parents| parents.name.set("MPI_COMM_PARENT")))
}
