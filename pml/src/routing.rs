//! Making a PML, and finding the transport that reaches each peer.

use std::sync::Arc;

use halyard_btl::{Card, Directory, Limits, Module, PeerId};

use crate::lease::Pins;
use crate::state::{Core, KeepAlive, Peer};
use crate::transport::Transport;
use crate::{Config, Pml};

impl Pml {
    /// A PML over `modules`. Each peer is reached through the first one that takes it.
    pub fn new(directory: Arc<Directory>, modules: Vec<Module>, config: Config) -> Self {
        let core = Core::new(&directory, config);
        let (pins, keep_alive) = (Pins::default(), KeepAlive::default());
        let mut pml = Self { transports: Vec::new(), core, directory, pins, keep_alive, activity: 0 };
        pml.add_modules(modules);
        pml
    }

    /// Adds modules for the peers that none so far reaches. Those need this process's new [card](Self::card).
    pub fn add_modules(&mut self, modules: Vec<Module>) {
        self.transports.extend(modules.into_iter().map(Transport::new));
        self.directory.learn(self.card());
    }

    /// What peers need to reach this process.
    pub fn card(&self) -> Card {
        let addresses = self.transports.iter().map(|it| (it.module.name().into(), it.module.address()));
        self.directory.own_card(addresses.collect())
    }

    /// The name and limits of each module.
    pub fn modules(&self) -> impl Iterator<Item = (&'static str, Limits)> {
        self.transports.iter().map(|it| (it.module.name(), it.limits))
    }

    /// The limits of the module that reaches `peer`, if one does.
    pub fn limits(&mut self, peer: PeerId) -> Option<Limits> {
        self.route(peer).map(|route| self.transports[route].limits)
    }

    /// The name of the module that reaches `peer`, if one does.
    pub fn module_name(&mut self, peer: PeerId) -> Option<&'static str> {
        self.route(peer).map(|route| self.transports[route].module.name())
    }

    /// The index of the transport that reaches `peer`, found on first use. `None` for a peer that is failed or,
    /// for the time being, unknown.
    #[inline]
    pub(crate) fn route(&mut self, peer: PeerId) -> Option<usize> {
        match self.core.peer(peer) {
            Peer { failed: true, .. } => None,
            Peer { route: Some(route), .. } => Some(usize::from(*route)),
            _ => self.find_route(peer),
        }
    }

    #[cold]
    fn find_route(&mut self, peer: PeerId) -> Option<usize> {
        let card = self.directory.card(peer).map_err(|error| self.core.lose(peer, &error)).ok()??;
        let Some(route) = self.transports.iter_mut().position(|it| it.module.add_peer(peer, &card)) else {
            let ours: Vec<_> = self.modules().map(|(name, _)| name).collect();
            let theirs: Vec<_> = card.addresses.iter().map(|(name, _)| name.as_str()).collect();
            let (ours, theirs) = (ours.join(","), theirs.join(","));
            self.core.lose(
                peer,
                &format_args!("no BTL reaches it ({ours} here, {theirs} there); widen HALYARD_BTL"),
            );
            return None;
        };
        let entry = self.core.peer(peer);
        (entry.route, entry.max_send) = (Some(route as u8), self.transports[route].limits.max_send);
        Some(route)
    }
}
