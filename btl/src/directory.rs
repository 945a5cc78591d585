//! Who the peers are and how to reach them. Cards are fetched when first needed.

use std::sync::{Arc, Mutex, MutexGuard};

use halyard_host::lock::locked;

use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{Error, HostId, Secret};

/// This process's index for a peer. The ranks of its own job come first, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PeerId(pub u32);

impl PeerId {
    /// The index as a table position.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The name of a process that means the same to everyone, and so goes on the wire.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C, packed)]
pub struct ProcessName {
    /// The job's random number.
    pub job: u64,
    /// The rank in that job.
    pub rank: u32,
}

/// Everything needed to reach one process.
#[derive(Clone, Debug)]
pub struct Card {
    /// Who it is.
    pub name: ProcessName,
    /// Where it runs.
    pub host: HostId,
    /// Its job's secret.
    pub secret: Secret,
    /// The name and [address](crate::Btl::address) of each of its modules.
    pub addresses: Vec<(String, Vec<u8>)>,
}

/// Wire formats live for one job, so a card from another version is refused.
const VERSION: &str = env!("CARGO_PKG_VERSION");

impl Card {
    /// The address of the module called `module`, if the process runs it.
    pub fn address(&self, module: &str) -> Option<&[u8]> {
        self.addresses.iter().find(|(name, _)| name == module).map(|(_, address)| address.as_slice())
    }

    /// Whether the process runs a module with [`SHARED_MEMORY`](crate::Capabilities::SHARED_MEMORY).
    pub fn shares_memory(&self) -> bool {
        self.address(crate::shm::NAME).is_some()
    }

    /// The card as bytes: a row of fields, each behind a 16-bit length.
    pub fn encode(&self) -> Vec<u8> {
        let fixed = [VERSION.as_bytes(), self.name.as_bytes(), self.host.as_bytes(), self.secret.as_bytes()];
        let modules = self.addresses.iter().flat_map(|(name, address)| [name.as_bytes(), address]);
        let mut bytes = Vec::new();
        for field in fixed.into_iter().chain(modules) {
            let len = u16::try_from(field.len()).expect("a module's address is under 64 KiB");
            bytes.extend(len.to_le_bytes());
            bytes.extend(field);
        }
        bytes
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(mut bytes: &[u8]) -> Result<Self, Error> {
        let damaged = || Error::new("a peer's address is damaged");
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let (len, rest) = bytes.split_first_chunk().ok_or_else(damaged)?;
            let (field, rest) = rest.split_at_checked(u16::from_le_bytes(*len).into()).ok_or_else(damaged)?;
            fields.push(field);
            bytes = rest;
        }
        if let Some(version) = fields.first().filter(|version| **version != VERSION.as_bytes()) {
            return Err(Error::new(format!(
                "a peer runs Halyard {} and this process runs {VERSION}; install one version on every host",
                version.escape_ascii()
            )));
        }
        let [_, name, host, secret, modules @ ..] = fields.as_slice() else { return Err(damaged()) };
        Ok(Self {
            name: ProcessName::read_from_bytes(name).map_err(|_| damaged())?,
            host: HostId::read_from_bytes(host).map_err(|_| damaged())?,
            secret: Secret::read_from_bytes(secret).map_err(|_| damaged())?,
            addresses: modules
                .chunks_exact(2)
                .map(|pair| (String::from_utf8_lossy(pair[0]).into_owned(), pair[1].to_vec()))
                .collect(),
        })
    }
}

type Fetch = Box<dyn Fn(u32) -> Result<Card, Error> + Send + Sync>;

/// One process's table of peers, shared by its modules. It only grows.
pub struct Directory {
    me: ProcessName,
    job_size: u32,
    host: HostId,
    secret: Secret,
    fetch: Fetch,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    foreign_names: Vec<ProcessName>,
    foreign_ids: HashMap<ProcessName, PeerId>,
    cards: HashMap<PeerId, Arc<Card>>,
}

impl Directory {
    /// The table of process `me`. `fetch` gets the card of a rank of the same job, at most once each.
    pub fn new(
        me: ProcessName,
        job_size: u32,
        host: HostId,
        secret: Secret,
        fetch: impl Fn(u32) -> Result<Card, Error> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { me, job_size, host, secret, fetch: Box::new(fetch), known: Mutex::default() })
    }

    /// This process's name.
    pub fn me(&self) -> ProcessName {
        self.me
    }

    /// This process's own index.
    pub fn my_id(&self) -> PeerId {
        PeerId(self.me.rank)
    }

    /// The number of ranks in this process's job.
    pub fn job_size(&self) -> u32 {
        self.job_size
    }

    /// This process's host.
    pub fn host(&self) -> HostId {
        self.host
    }

    /// This job's secret.
    pub fn secret(&self) -> &Secret {
        &self.secret
    }

    /// This process's card, given its modules' names and addresses.
    pub fn own_card(&self, addresses: Vec<(String, Vec<u8>)>) -> Card {
        Card { name: self.me, host: self.host, secret: self.secret, addresses }
    }

    /// The index of `name`, which is given one if it is new.
    pub fn peer(&self, name: ProcessName) -> PeerId {
        if name.job == self.me.job && name.rank < self.job_size {
            return PeerId(name.rank);
        }
        let Known { foreign_names, foreign_ids, .. } = &mut *self.known();
        *foreign_ids.entry(name).or_insert_with(|| {
            foreign_names.push(name);
            PeerId(self.job_size + foreign_names.len() as u32 - 1)
        })
    }

    /// The name of `peer`, which must come from this table.
    pub fn name(&self, peer: PeerId) -> ProcessName {
        match peer.0.checked_sub(self.job_size) {
            None => ProcessName { job: self.me.job, rank: peer.0 },
            Some(foreign) => self.known().foreign_names[foreign as usize],
        }
    }

    /// The peers from other jobs.
    pub fn foreign_peers(&self) -> impl Iterator<Item = PeerId> + use<> {
        (self.job_size..self.job_size + self.known().foreign_names.len() as u32).map(PeerId)
    }

    /// Records a card that came by another way than `fetch`, such as from another job. A process may open
    /// more modules as it runs, so the card with the most addresses is kept.
    pub fn learn(&self, card: Card) -> PeerId {
        let peer = self.peer(card.name);
        let cards = &mut self.known().cards;
        if cards.get(&peer).is_none_or(|known| known.addresses.len() < card.addresses.len()) {
            cards.insert(peer, Arc::new(card));
        }
        peer
    }

    /// The card of `peer`, or `None` for a process of another job whose card is not learned yet.
    pub fn card(&self, peer: PeerId) -> Result<Option<Arc<Card>>, Error> {
        if peer.0 < self.job_size && !self.known().cards.contains_key(&peer) {
            self.learn((self.fetch)(peer.0)?);
        }
        Ok(self.known().cards.get(&peer).cloned())
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        locked(&self.known)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card() -> Card {
        let addresses = vec![("shm".into(), vec![1, 2]), ("self".into(), vec![])];
        Card { name: ProcessName { job: 7, rank: 3 }, host: HostId(9), secret: Secret([5; 32]), addresses }
    }

    #[test]
    fn a_card_survives_its_encoding() {
        let decoded = Card::decode(&card().encode()).unwrap();
        assert_eq!((decoded.name, decoded.host, decoded.secret.0), (card().name, HostId(9), [5; 32]));
        assert_eq!(decoded.addresses, card().addresses);
    }

    #[test]
    fn a_card_from_another_version_is_refused_by_name() {
        let mut bytes = card().encode();
        bytes[2] = b'9';
        assert!(Card::decode(&bytes).unwrap_err().to_string().contains("runs Halyard 9"));
    }

    #[test]
    fn processes_of_other_jobs_follow_the_own_ranks() {
        let me = ProcessName { job: 1, rank: 0 };
        let directory = Directory::new(me, 4, HostId(0), Secret([0; 32]), |_| Err(Error::new("none")));
        assert_eq!(directory.peer(card().name), PeerId(4));
        assert!(directory.card(PeerId(4)).unwrap().is_none());
        assert_eq!(directory.learn(card()), PeerId(4));
        assert_eq!(directory.card(PeerId(4)).unwrap().unwrap().name, directory.name(PeerId(4)));
    }
}
