//! A thread that serves puts, gets and atomics while its process computes.
//!
//! It runs a second module with a segment of its own, so it shares nothing with the first. It starts
//! with the first unattended registration, and sleeps unless the kernel cannot do a peer's operation.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;

use super::Shm;
use super::doorbell::Doorbell;
use crate::shared_memory::explain;
use crate::{Btl, Error, PeerId, SharedHandle, Sink, Token};

pub struct Attendant {
    pub segment: SharedHandle,
    stop: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Attendant {
    pub fn start(shm: Shm) -> Result<Self, Error> {
        let (segment, stop) = (shm.intake.home.handle(), Arc::new(AtomicBool::new(false)));
        let stopped = Arc::clone(&stop);
        let thread = crate::spawn_service("halyard-shm", move || serve(shm, &stopped));
        Ok(Self { segment, stop, thread: thread.map_err(|error| explain("cannot start a thread", &error))? })
    }

    pub fn stop(self, doorbell: &Doorbell) {
        self.stop.store(true, SeqCst);
        doorbell.ring(&self.segment);
        let _ = self.thread.join();
    }
}

fn serve(mut shm: Shm, stop: &AtomicBool) {
    while !stop.load(SeqCst) {
        if shm.poll(&mut Deaf) {
            continue;
        }
        let sleep = shm.arm();
        if !shm.poll(&mut Deaf) && !stop.load(SeqCst) {
            crate::Sleep::wait(&[sleep]);
        }
        shm.disarm();
    }
}

/// The attendant posts nothing and is sent nothing but control frames.
struct Deaf;

impl Sink for Deaf {
    fn received(&mut self, _: PeerId, _: &[u8], _: &[u8]) {}
    fn completed(&mut self, _: Token, _: Result<(), Error>) {}
    fn failed(&mut self, _: PeerId, _: Error) {}
}
