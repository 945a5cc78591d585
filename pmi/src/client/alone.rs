//! A job of one, for a program started with no launcher.

use std::collections::HashMap;
use std::os::fd::RawFd;
use std::sync::Mutex;
use std::time::SystemTime;

use super::{Client, Identity, Protocol};
use crate::{Error, Result};

#[derive(Default)]
struct Alone {
    values: Mutex<HashMap<String, Vec<u8>>>,
}

pub(super) fn client() -> Client {
    let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let job_name = format!("alone-{}-{started:x}", std::process::id());
    let identity = Identity {
        rank: 0,
        size: 1,
        appnum: 0,
        universe_size: None,
        job_name,
        placement: None,
        is_confined: true,
    };
    Client::new(identity, Alone::default())
}

impl Protocol for Alone {
    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.values.lock().unwrap().insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>> {
        let value = self.values.lock().unwrap().get(key).filter(|_| rank == 0).cloned();
        value.ok_or_else(|| Error::new(format!("rank {rank} has not published {key}")))
    }

    fn begin_barrier(&self, _: bool) -> Result<()> {
        Ok(())
    }

    fn is_barrier_over(&self) -> Result<bool> {
        Ok(true)
    }

    fn barrier_descriptor(&self) -> RawFd {
        -1
    }

    fn finalize(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self, _: i32) {}
}
