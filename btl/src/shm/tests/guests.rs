//! Processes of other jobs that come and go while one stays.

use crate::conformance::{Cards, Events};
use crate::shm::bulk::EndpointId;
use crate::shm::segment::MAX_SENDERS;
use crate::shm::{Shm, ShmConfig};
use crate::{Btl, Outcome, PeerId};

fn open() -> Shm {
    Shm::new(Cards::new(1).directory(0), ShmConfig::default()).unwrap()
}

fn greet(from: &mut Shm, to: &mut Shm) -> PeerId {
    let card = to.sender.endpoints.directory.own_card(vec![("shm".into(), to.address())]);
    let (peer, mut events) = (from.sender.endpoints.directory.peer(card.name), Events::default());
    assert!(from.add_peer(peer, &card));
    let outcomes = [(); 2].map(|()| from.send(peer, b"hello", 0, &mut |_| ()));
    assert_eq!(outcomes, [Outcome::Retry, Outcome::Done]);
    while to.poll(&mut events) {}
    assert_eq!(events.messages.len(), 1);
    assert_eq!(
        to.sender.endpoints.directory.name(events.messages[0].peer),
        from.sender.endpoints.directory.me()
    );
    peer
}

#[test]
fn the_numbers_of_senders_that_have_ended_are_used_again() {
    let mut host = open();
    (8..MAX_SENDERS).for_each(|_| _ = host.sender.endpoints.home.enrol(host.sender.endpoints.me).unwrap());
    (0..100).for_each(|_| _ = greet(&mut open(), &mut host));
}

#[test]
fn the_memory_of_a_guest_is_let_go_once_it_has_left() {
    let (mut host, mut guest, mut events) = (open(), open(), Events::default());
    let (visitor, home) = (greet(&mut host, &mut guest), greet(&mut guest, &mut host));
    guest.close(home);
    while host.poll(&mut events) {}
    assert!(host.sender.endpoints.link(EndpointId::of(visitor)).is_some());
    drop(guest);
    host.review();
    while host.poll(&mut events) {}
    assert!(host.sender.endpoints.link(EndpointId::of(visitor)).is_none() && events.losses.is_empty());
}
