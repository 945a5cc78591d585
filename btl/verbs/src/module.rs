//! The module as the PML sees it.

use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use halyard_btl::plugin::{OpenChannel, VerbsConfig};
use halyard_btl::{
    Access, Atomic, Btl, Capabilities, Card, EndpointState, Error, Fill, Limits, LocalKey, Outcome, PeerId,
    Region, Sink, Sleep, Transfer,
};
use rdma_sys::ibv_atomic_cap;
use slab::Slab;
use zerocopy::IntoBytes;

use crate::connector::Connector;
use crate::counters::{Counter, Counters};
use crate::device::{Device, Registration, locked_memory_advice};
use crate::factory::Factory;
use crate::handle::any_of;
use crate::peers::Peers;
use crate::port::Port;
use crate::wire::{Fabric, MAX_SEND, Network};

const NAME: &str = "verbs";

/// Up to here, two copies cost less than registering both ends and a round trip.
const MAX_EAGER: usize = 4 * MAX_SEND;

/// Ethernet loses packets, and a device then repeats all the rest of a read, often after a time-out.
/// Reads of this size lose little, and a window of them still fills any link.
const MAX_RDMA_ON_ETHERNET: u32 = 256 << 10;

/// The RDMA verbs module.
pub struct Verbs {
    me: PeerId,
    peers: Peers,
    registrations: Slab<Registration>,
    device: Arc<Device>,
    limits: Limits,
    network: Network,
    channel_name: &'static str,
    channel_address: Vec<u8>,
    /// Readable when the device or the connector has news.
    wake: OwnedFd,
    counters: Arc<Counters>,
    prints_counters: bool,
    advised: bool,
}

impl Verbs {
    /// Opens the module of process `me`. The set-up channel is opened only if there is a usable port.
    pub fn new(me: PeerId, config: &VerbsConfig, open_channel: OpenChannel<'_>) -> Result<Self, Error> {
        let (device, factory) = open_device(me, config)?;
        let limits = limits(&device, factory.max_inline());
        let gid = device.port.gid;
        let subnet = if gid.fabric == Fabric::InfiniBand { (gid.address.to_bits() >> 64) as u64 } else { 0 };
        let channel = open_channel()?;
        let (channel_name, channel_address) = (channel.name(), channel.address());
        let failed = |error| Error::new(format!("cannot start the verbs module: {error}"));
        let connector = Connector::start(me, channel, factory).map_err(failed)?;
        let wake = any_of([device.event_descriptor(), connector.bell().descriptor()]).map_err(failed)?;
        let counters = Arc::<Counters>::default();
        Ok(Self {
            me,
            peers: Peers::new(connector, counters.clone()),
            registrations: Slab::new(),
            device,
            limits,
            network: Network { fabric: gid.fabric as u8, subnet: subnet.to_be_bytes() },
            channel_name,
            channel_address,
            wake,
            counters,
            prints_counters: config.print_counters,
            advised: false,
        })
    }

    /// The port that rank 0 would use, in words.
    pub fn describe(config: &VerbsConfig) -> Result<String, Error> {
        Ok(open_device(PeerId(0), config)?.0.port.to_string())
    }

    /// The module's counts, which stay readable after it is handed on.
    pub fn counters(&self) -> Arc<Counters> {
        self.counters.clone()
    }

    /// In one write, so that the lines of several ranks do not mix.
    fn say(&self, text: &str) {
        _ = io::stderr().write_all(format!("halyard: rank {}: verbs: {text}\n", self.me.0).as_bytes());
    }

    #[cold]
    fn refusal(&mut self, len: usize, error: &io::Error) -> Error {
        let advice = locked_memory_advice(error);
        if let Some(advice) = advice.as_ref().filter(|_| !std::mem::replace(&mut self.advised, true)) {
            self.say(&format!("large messages are copied, which is slower, because {advice}"));
        }
        let why = advice.unwrap_or_else(|| error.to_string());
        Error::new(format!("cannot register {len} bytes with {}: {why}", self.device.port.device_name))
    }
}

fn open_device(me: PeerId, config: &VerbsConfig) -> Result<(Arc<Device>, Factory), Error> {
    let wanted = me.index().checked_rem(config.devices.len()).map(|turn| config.devices[turn].as_str());
    let port = Port::choose(wanted, config.gid_index)?;
    let name = port.device_name.clone();
    let open =
        Device::open(port).and_then(|device| Ok((device.clone(), Factory::new(device, config.window)?)));
    open.map_err(|error| {
        let why = locked_memory_advice(&error).unwrap_or_else(|| error.to_string());
        Error::new(format!("cannot use {name}: {why}"))
    })
}

fn limits(device: &Device, max_inline: usize) -> Limits {
    let mut capabilities = Capabilities::PUT | Capabilities::GET | Capabilities::NEEDS_REGISTRATION;
    capabilities.set(Capabilities::ATOMIC, device.has_atomics());
    capabilities
        .set(Capabilities::COHERENT_ATOMIC, device.port.device.atomic_cap == ibv_atomic_cap::IBV_ATOMIC_GLOB);
    let longest = if device.port.gid.fabric == Fabric::InfiniBand { 1 << 30 } else { MAX_RDMA_ON_ETHERNET };
    let max_rdma = device.port.attributes.max_msg_sz.min(longest) as usize;
    Limits { max_inline, max_send: MAX_SEND, max_eager: MAX_EAGER, max_rdma, capabilities }
}

impl Btl for Verbs {
    fn name(&self) -> &'static str {
        NAME
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn address(&self) -> Vec<u8> {
        [self.network.as_bytes(), &self.channel_address].concat()
    }

    fn add_peer(&mut self, peer: PeerId, card: &Card) -> bool {
        let channel = card.address(NAME).and_then(|address| address.strip_prefix(self.network.as_bytes()));
        let Some(channel) = channel else { return false };
        let addresses = vec![(self.channel_name.to_owned(), channel.to_vec())];
        self.peers.add(peer, Card { addresses, ..*card });
        true
    }

    fn state(&self, peer: PeerId) -> EndpointState {
        self.peers.state(peer)
    }

    fn check(&mut self, peer: PeerId) {
        self.peers.check(peer);
    }

    fn close(&mut self, peer: PeerId) {
        self.peers.close(peer);
    }

    fn send(&mut self, peer: PeerId, header: &[u8], len: usize, fill: Fill<'_>) -> Outcome {
        self.peers.gated(peer, |link| link.send(header, len, fill))
    }

    unsafe fn register(&mut self, base: *mut u8, len: usize, access: Access) -> Result<Region, Error> {
        if len == 0 {
            return Ok(Region::default());
        }
        // SAFETY: the caller keeps the range until `deregister`.
        let registration = unsafe { Registration::new(&self.device, base, len, access) };
        let registration = registration.map_err(|error| self.refusal(len, &error))?;
        let (local_key, remote_key) = (registration.local_key, registration.remote_key);
        // Numbers start at one, so that the default region names none.
        let number = self.registrations.insert(registration) as u64 + 1;
        self.counters.add(Counter::Registrations, 1);
        self.counters.raise_to(Counter::MostRegistered, self.registrations.len());
        Ok(Region { local: LocalKey(number << 32 | u64::from(local_key)), key: remote_key.into() })
    }

    fn deregister(&mut self, region: Region) {
        let index = ((region.local.0 >> 32) as usize).wrapping_sub(1);
        if self.registrations.try_remove(index).is_some() {
            self.counters.add(Counter::Deregistrations, 1);
        }
    }

    unsafe fn put(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        if transfer.len > self.limits.max_rdma {
            return Outcome::Failed;
        }
        // SAFETY: the contracts are the same.
        self.peers.gated(peer, |link| unsafe { link.put(transfer) })
    }

    unsafe fn get(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        if transfer.len > self.limits.max_rdma {
            return Outcome::Failed;
        }
        // SAFETY: the contracts are the same.
        self.peers.gated(peer, |link| unsafe { link.get(transfer) })
    }

    unsafe fn atomic(&mut self, peer: PeerId, atomic: Atomic) -> Outcome {
        if !self.device.has_atomics() {
            return Outcome::Failed;
        }
        // SAFETY: the contracts are the same.
        self.peers.gated(peer, |link| unsafe { link.atomic(atomic) })
    }

    fn flush(&mut self) -> bool {
        self.peers.flush()
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.peers.poll(sink)
    }

    fn arm(&mut self) -> Sleep {
        self.peers.connector.bell().silence();
        self.device.clear_events();
        let limit = (!self.peers.arm()).then_some(Duration::ZERO);
        Sleep { descriptor: Some(self.wake.as_raw_fd()), limit }
    }
}

impl Drop for Verbs {
    fn drop(&mut self) {
        if self.prints_counters {
            self.say(&self.counters.to_string());
        }
    }
}
