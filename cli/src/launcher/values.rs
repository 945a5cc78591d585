//! What a world's ranks put and get. Helpers keep the values that they have passed on, so none ever changes.

use std::collections::HashMap;

use halyard_pmi::wire::Message;

use super::Launcher;
use super::server::{refusal, success};
use crate::link::ProcessId;

/// The name of a space, and a key in it.
type Key = (String, String);

#[derive(Default)]
pub struct Values {
    /// What every space holds from the start.
    presets: HashMap<String, String>,
    stored: HashMap<Key, String>,
    /// The gets that wait, by the process that is to put the value.
    awaited: HashMap<ProcessId, Vec<(ProcessId, Key)>>,
}

impl Values {
    pub fn preset(&mut self, values: impl IntoIterator<Item = (String, String)>) {
        self.presets.extend(values);
    }
}

fn key_of(request: &Message) -> Key {
    let field = |name| request.get(name).unwrap_or_default().to_owned();
    (field("kvsname"), field("key"))
}

impl Launcher {
    pub(super) fn put(&mut self, id: ProcessId, request: &Message) -> Message {
        let values = &mut self.worlds[self.processes[id].world].values;
        let value = request.get("value").unwrap_or_default();
        if values.stored.entry(key_of(request)).or_insert_with(|| value.to_owned()) != value {
            return refusal("put_result", "duplicate_key");
        }
        self.answer_gets_from(id);
        success("put_result")
    }

    /// A request that names the rank to put its value `from` waits for that, or for the rank's end.
    pub(super) fn get(&mut self, id: ProcessId, request: &Message) {
        let members = &self.worlds[self.processes[id].world].members;
        let owner = request.number::<usize>("from").and_then(|rank| members.get(rank).copied());
        self.answer_get(id, key_of(request), owner);
    }

    /// Looks again at the gets that wait for `owner`, which has put something or ended.
    pub(super) fn answer_gets_from(&mut self, owner: ProcessId) {
        let awaited = self.worlds[self.processes[owner].world].values.awaited.remove(&owner);
        awaited.into_iter().flatten().for_each(|(id, key)| self.answer_get(id, key, Some(owner)));
    }

    fn answer_get(&mut self, id: ProcessId, key: Key, owner: Option<ProcessId>) {
        let values = &mut self.worlds[self.processes[id].world].values;
        let value = values.presets.get(&key.1).or_else(|| values.stored.get(&key));
        let reply = match (value, owner.filter(|&owner| !self.processes[owner].has_ended)) {
            (Some(value), _) => success("get_result").with("value", value),
            (None, Some(owner)) => return values.awaited.entry(owner).or_default().push((id, key)),
            (None, None) => refusal("get_result", "key_not_found"),
        };
        self.tell(id, &reply);
    }
}
