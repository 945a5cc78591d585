//! Ports. A port is a private PML that waits for callers, and its name is that PML's card as text.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use halyard_btl::{Card, HostId, Tcp};

use super::private_pml::{PrivatePml, Reach};
use crate::{Comm, Info, Rank, Result, ensure, error, locked};

const PREFIX: &str = "halyard:";
/// What fits in the smallest of the ABIs' `MPI_MAX_PORT_NAME`, 256.
const MAX_CARD: usize = (255 - PREFIX.len()) * 3 / 4;
/// How long a connect waits for an accept, unless its info says.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);

static OPEN: Mutex<BTreeMap<String, Arc<Mutex<PrivatePml>>>> = Mutex::new(BTreeMap::new());

/// `MPI_Open_port`. Returns the port's name.
pub fn open() -> Result<String> {
    let pml = PrivatePml::open(Reach::AnyHost)?;
    let name = name_of(pml.card());
    locked(&OPEN).insert(name.clone(), Arc::new(Mutex::new(pml)));
    Ok(name)
}

/// `MPI_Close_port`. Those who wait to connect get an error.
pub fn close(name: &str) -> Result {
    locked(&OPEN).remove(name.trim()).map(drop).ok_or_else(|| not_open(name))
}

pub fn close_all() {
    locked(&OPEN).clear();
}

fn not_open(name: &str) -> crate::Error {
    error!(Port, "this process has no open port called {name:?}; MPI_Open_port gives the name")
}

pub fn name_of(mut card: Card) -> String {
    let excess = card.encode().len().saturating_sub(MAX_CARD);
    for (_, address) in card.addresses.iter_mut().filter(|(module, _)| module == Tcp::NAME) {
        *address = Tcp::abridge(address, address.len() - excess);
    }
    format!("{PREFIX}{}", BASE64.encode(card.encode()))
}

fn card_of(name: &str) -> Result<Card> {
    let bytes = name.trim().strip_prefix(PREFIX).and_then(|text| BASE64.decode(text).ok());
    let bytes = bytes.ok_or_else(|| {
        error!(Port, "{name:?} is not the name of a port; pass on all that Halyard's MPI_Open_port gave")
    })?;
    Card::decode(&bytes).map_err(|cause| error!(Port, "the port {name:?} cannot be used: {cause}"))
}

fn timeout(info: &Info) -> Result<Duration> {
    let Some(text) = info.get("timeout") else { return Ok(DEFAULT_TIMEOUT) };
    let timeout = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    timeout.ok_or_else(|| error!(InfoValue, "the info key timeout is {text:?}; give a number of seconds"))
}

impl Comm {
    /// `MPI_Comm_accept`. Only `root` asks `port` for the name.
    pub fn accept(&self, root: Rank, port: impl FnOnce() -> Result<String>) -> Result<Option<Arc<Self>>> {
        self.require_intra()?;
        let port = self.at_leader(root, || {
            let name = port()?;
            let pml = locked(&OPEN).get(name.trim()).cloned().ok_or_else(|| not_open(&name))?;
            Ok((name, pml))
        })?;
        let mut port = port.as_ref().map(|(name, pml)| (name.trim(), locked(pml)));
        let caller = self.at_leader(root, || {
            let (name, pml) = port.as_mut().expect("the root has the port");
            pml.answer(&|| {
                ensure!(locked(&OPEN).contains_key(*name), Port, "another thread closed the port");
                Ok(())
            })
        })?;
        self.bridge_over(root, port.as_mut().map(|(_, pml)| &mut **pml).zip(caller))
    }

    /// `MPI_Comm_connect`. Only `root` asks `port` for the name and the hints.
    pub fn connect(
        &self,
        root: Rank,
        port: impl FnOnce() -> Result<(String, Info)>,
    ) -> Result<Option<Arc<Self>>> {
        self.require_intra()?;
        let mut call = self.at_leader(root, || {
            let (name, info) = port()?;
            let (card, timeout, start) = (card_of(&name)?, timeout(&info)?, Instant::now());
            let is_near = card.host == HostId::here() && card.shares_memory();
            let mut pml = PrivatePml::open(if is_near { Reach::ThisHost } else { Reach::AnyHost })?;
            let peer = pml.call(card, &|| {
                ensure!(
                    start.elapsed() <= timeout,
                    Port,
                    "nobody accepted at the port within {timeout:?}; the info key timeout sets how long to wait"
                );
                Ok(())
            })?;
            Ok((pml, peer))
        })?;
        self.bridge_over(root, call.as_mut().map(|(pml, peer)| (pml, *peer)))
    }

    /// The intercommunicator to the group whose leader `root` reaches through its private PML.
    pub(super) fn bridge_over(
        &self,
        root: Rank,
        mut call: Option<(&mut PrivatePml, crate::PeerId)>,
    ) -> Result<Option<Arc<Self>>> {
        self.meet(root, |bytes| {
            let (pml, peer) = call.as_mut().expect("the root has made the call");
            pml.trade(*peer, bytes)
        })
    }
}

#[cfg(test)]
mod tests {
    use halyard_btl::{ProcessName, Secret};

    use super::*;

    #[test]
    fn the_name_of_a_port_with_many_addresses_fits_and_reads_back() {
        let ipv6 = |last: u8| [&[16, 0xfd][..], &[0; 14], &[last, 0, 80]].concat();
        let tcp = (0..16).flat_map(ipv6).collect();
        let addresses = vec![("shm".into(), vec![1; 24]), ("tcp".into(), tcp)];
        let name = ProcessName { job: 7, rank: 0 };
        let text = name_of(Card { name, host: HostId(9), secret: Secret([5; 32]), addresses });
        assert!(text.len() < 256);
        let card = card_of(&format!("{text}\r\n")).unwrap();
        assert_eq!(card.address("tcp").unwrap(), (0..4).flat_map(ipv6).collect::<Vec<_>>());
    }
}
