//! The thread that connects queue pairs, so that a process can be reached while it computes.
//!
//! Two processes swap [`Offer`]s over a set-up channel: a TCP module of their own, which checks the
//! job's secret, and whose kernel tells a stopped peer from a dead one. Both sides do the same, so it
//! does not matter who starts, or whether both do:
//!
//! 1. When asked to connect, or on the peer's offer: make a queue pair and offer it.
//! 2. On the peer's offer: connect the pair, hand it to the module, and say *ready*.
//! 3. On the peer's *ready*: let the module send, and close the channel.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{io, mem};

use halyard_btl::{Btl, Card, Error, Outcome, PeerId, Sink, Sleep, Token};
use halyard_host::descriptor::Identity;
use halyard_host::thread::spawn_service;
use zerocopy::IntoBytes;

use crate::device::locked_memory_advice;
use crate::factory::{Factory, Queues};
use crate::handle::Bell;
use crate::wire::Offer;

const OFFER: u8 = 0;
const READY: u8 = 1;
/// Followed by the reason.
const REFUSAL: u8 = 2;

/// How often a peer that has not answered is checked.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// What the thread tells the module.
pub enum News {
    /// This pair is connected to one with that window. It receives from now on.
    Joined(Queues, u32),
    /// The peer's pair receives too.
    Ready(PeerId),
    Failed(PeerId, io::Error),
}

enum Order {
    /// The card names the peer's set-up channel.
    Connect(PeerId, Card),
    Stop,
}

/// The module's end of the thread.
pub struct Connector {
    orders: Sender<Order>,
    news: Receiver<News>,
    bells: Arc<Bells>,
    thread: Option<JoinHandle<()>>,
    creator: u32,
}

struct Bells {
    orders: Bell,
    news: Bell,
}

impl Connector {
    pub fn start(me: PeerId, channel: Box<dyn Btl>, factory: Factory) -> io::Result<Self> {
        let bells = Arc::new(Bells { orders: Bell::new()?, news: Bell::new()? });
        let (orders, receiver) = mpsc::channel();
        let (outbox, news) = mpsc::channel();
        let worker =
            Worker { me, channel, factory, outbox, bells: bells.clone(), handshakes: BTreeMap::new() };
        let thread = spawn_service("halyard-verbs", move || worker.run(&receiver))?;
        Ok(Self { orders, news, bells, thread: Some(thread), creator: std::process::id() })
    }

    pub fn connect(&self, peer: PeerId, card: Card) {
        self.order(Order::Connect(peer, card));
    }

    #[inline]
    pub fn news(&self) -> Option<News> {
        self.news.try_recv().ok()
    }

    /// Rings with every piece of news.
    pub fn bell(&self) -> &Bell {
        &self.bells.news
    }

    fn order(&self, order: Order) {
        _ = self.orders.send(order);
        self.bells.orders.ring();
    }
}

impl Drop for Connector {
    fn drop(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        if std::process::id() == self.creator {
            self.order(Order::Stop);
            _ = thread.join();
        } else {
            // A forked child has no such thread.
            mem::forget(thread);
        }
    }
}

enum Stage {
    Offered(Queues),
    Joined,
    /// Nothing more will be heard. The channel closes once the last words are out.
    Over,
}

struct Handshake {
    stage: Stage,
    unsent: VecDeque<(u8, Vec<u8>)>,
}

struct Worker {
    me: PeerId,
    channel: Box<dyn Btl>,
    factory: Factory,
    outbox: Sender<News>,
    bells: Arc<Bells>,
    /// `None` once it has ended: a peer is connected only once.
    handshakes: BTreeMap<PeerId, Option<Handshake>>,
}

impl Worker {
    fn run(mut self, orders: &Receiver<Order>) {
        let bell = Identity::of(&self.bells.orders.descriptor());
        loop {
            self.bells.orders.silence();
            for order in orders.try_iter() {
                match order {
                    Order::Connect(peer, _) if peer == self.me => self.connect_to_self(),
                    Order::Connect(peer, card) => {
                        self.channel.add_peer(peer, &card);
                        self.begin(peer);
                    }
                    Order::Stop => return,
                }
            }
            let waiting = self.speak();
            let sleep = self.channel.arm();
            let mut heard = Heard::default();
            if !self.channel.poll(&mut heard) {
                let descriptor = Some(self.bells.orders.descriptor());
                Sleep::wait(&[sleep, Sleep { descriptor, limit: waiting.then_some(CHECK_INTERVAL) }]);
                // The program has closed our descriptors, and their numbers may be its own by now.
                if !bell.is_intact() {
                    return mem::forget(self);
                }
            }
            self.channel.disarm();
            for (peer, words) in heard.0 {
                self.hear(peer, words);
            }
        }
    }

    fn connect_to_self(&mut self) {
        match self
            .factory
            .make(self.me)
            .and_then(|queues| queues.pair.connect(&queues.offer()).map(|()| queues))
        {
            Ok(queues) => {
                let window = queues.window;
                self.tell(News::Joined(queues, window));
                self.tell(News::Ready(self.me));
            }
            Err(error) => self.tell(News::Failed(self.me, explained(&error))),
        }
    }

    fn begin(&mut self, peer: PeerId) {
        if self.handshakes.contains_key(&peer) {
            return;
        }
        let (stage, words) = match self.factory.make(peer) {
            Ok(queues) => {
                let offer = queues.offer().as_bytes().to_vec();
                (Stage::Offered(queues), (OFFER, offer))
            }
            Err(error) => self.refuse(peer, &error),
        };
        self.handshakes.insert(peer, Some(Handshake { stage, unsent: [words].into() }));
    }

    fn hear(&mut self, peer: PeerId, words: Words) {
        if matches!(words, Ok((OFFER, _))) {
            self.begin(peer);
        }
        let Some(mut handshake) = self.handshakes.get_mut(&peer).and_then(Option::take) else { return };
        match (mem::replace(&mut handshake.stage, Stage::Over), words) {
            (Stage::Offered(queues), Ok((OFFER, offer))) => {
                let (stage, words) =
                    self.join(queues, &offer).unwrap_or_else(|error| self.refuse(peer, &error));
                handshake.stage = stage;
                handshake.unsent.push_back(words);
            }
            // Once the pairs are joined, they and not the channel tell whether the peer is lost.
            (Stage::Joined, Ok((READY, _)) | Err(_)) => self.tell(News::Ready(peer)),
            (Stage::Over, _) => {}
            (_, words) => {
                let why = match words {
                    Ok((REFUSAL, why)) => format!("it refused: {}", String::from_utf8_lossy(&why)),
                    Ok(_) => "it answered out of turn".to_owned(),
                    Err(cause) => format!("the set-up over TCP failed: {cause}"),
                };
                self.tell(News::Failed(peer, io::Error::other(why)));
            }
        }
        self.handshakes.insert(peer, Some(handshake));
    }

    fn join(&self, queues: Queues, offer: &[u8]) -> io::Result<(Stage, (u8, Vec<u8>))> {
        let offer = Offer::decode(offer).ok_or_else(|| io::Error::other("the offer is damaged"))?;
        queues.pair.connect(&offer)?;
        self.tell(News::Joined(queues, offer.window));
        Ok((Stage::Joined, (READY, Vec::new())))
    }

    fn refuse(&self, peer: PeerId, error: &io::Error) -> (Stage, (u8, Vec<u8>)) {
        let error = explained(error);
        let words = (REFUSAL, error.to_string().into_bytes());
        self.tell(News::Failed(peer, error));
        (Stage::Over, words)
    }

    /// Sends what the channel takes. True if some handshake is unfinished.
    fn speak(&mut self) -> bool {
        let mut waiting = false;
        for (&peer, entry) in &mut self.handshakes {
            let Some(handshake) = entry else { continue };
            while let Some((kind, bytes)) = handshake.unsent.front() {
                // SAFETY: the channel gives room for the stated length.
                let mut fill =
                    |to: *mut u8| unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
                // A failure comes back through the channel's poll, with its cause.
                if self.channel.send(peer, &[*kind], bytes.len(), &mut fill) == Outcome::Retry {
                    break;
                }
                handshake.unsent.pop_front();
            }
            if handshake.unsent.is_empty() && matches!(handshake.stage, Stage::Over) {
                self.channel.close(peer);
                *entry = None;
            } else {
                self.channel.check(peer);
                waiting = true;
            }
        }
        !self.channel.flush() || waiting
    }

    fn tell(&self, news: News) {
        _ = self.outbox.send(news);
        self.bells.news.ring();
    }
}

fn explained(error: &io::Error) -> io::Error {
    let why = locked_memory_advice(error).unwrap_or_else(|| error.to_string());
    io::Error::other(format!("no queue pair could be set up: {why}"))
}

/// The kind and body of a set-up message, or the channel's failure.
type Words = Result<(u8, Vec<u8>), Error>;

#[derive(Default)]
struct Heard(Vec<(PeerId, Words)>);

impl Sink for Heard {
    fn received(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) {
        self.0.push((peer, Ok((header[0], payload.to_vec()))));
    }

    fn completed(&mut self, _: Token, _: Result<(), Error>) {
        unreachable!("the set-up channel only sends");
    }

    fn failed(&mut self, peer: PeerId, cause: Error) {
        self.0.push((peer, Err(cause)));
    }
}
