use std::os::fd::AsFd;

use super::broker::Query;
use super::*;
use crate::local_socket;

fn assert_shared(created: SharedMemory, handle: SharedHandle) {
    let attached = SharedMemory::attach(&handle).unwrap();
    // SAFETY: inside the mapping.
    unsafe { created.as_ptr().add(4999).write(7) };
    drop(created);
    // SAFETY: inside the mapping.
    assert_eq!(unsafe { attached.as_ptr().add(4999).read() }, 7);
    drop(attached);
    assert!(!handle.is_visible() && SharedMemory::attach(&handle).is_err());
}

#[test]
fn an_attached_mapping_shows_the_creators_bytes_and_outlives_it() {
    let created = SharedMemory::create(5000).unwrap();
    let handle = created.handle();
    assert!(handle.is_visible() && handle.has_living_creator());
    assert_shared(created, handle);
}

#[test]
fn the_broker_hands_out_what_proc_does_not_show() {
    let created = SharedMemory::create(5000).unwrap();
    let handle = created.handle().hidden();
    assert!(handle.pid().is_none() && !handle.is_visible() && handle.has_living_creator());
    assert_shared(created, handle);
}

#[test]
fn a_system_v_segment_is_shared_and_is_told_from_another_with_its_id() {
    let created = SharedMemory::create_without_file(5000).unwrap();
    let handle = created.handle();
    assert!(SharedMemory::attach(&SharedHandle { tag: !handle.tag, ..handle }).is_err());
    assert_shared(created, handle);
}

#[test]
fn the_broker_gives_nothing_for_the_key_of_other_memory() {
    let [mine, other] = [1, 1].map(|len| SharedMemory::create(len).unwrap());
    assert!(!Request::new(SharedHandle { key: mine.handle.key, ..other.handle }).is_answered(CHECK_INTERVAL));
}

#[test]
fn a_query_holds_no_key_and_is_answered_only_on_its_own_socket() {
    let (memory, broker) = (SharedMemory::create(1).unwrap(), Broker::open().unwrap());
    let [(_, meant), (near, other)] = [(); 2].map(|()| local_socket::pair().unwrap());
    let query = Query::new(&memory.handle, inode_of(meant.as_raw_fd()).unwrap());
    assert!(query.as_bytes().windows(size_of::<Key>()).all(|part| part != memory.handle.key.as_bytes()));
    while broker.ask(broker.name(), &query, other.as_fd()).is_err() {
        broker.serve();
    }
    drop(other);
    broker.serve();
    crate::Sleep::wait(&[crate::Sleep { descriptor: Some(near.as_raw_fd()), limit: None }]);
    assert!(matches!(local_socket::receive_file(near.as_fd(), &mut [0; 32]), Ok((0, None))));
}
