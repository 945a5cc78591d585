//! A BTL written outside Halyard's crates, carrying the PML's traffic round a ring of threads.
//!
//! `cargo run -p halyard-pml --example mailbox` runs the ring, and `cargo test` with the same flags
//! runs the conformance suite.

mod btl;

use halyard_btl::conformance::Cards;
use halyard_btl::{Btl, Sleep};
use halyard_pml::{
    Buffer, Config, ContextId, Envelope, Pattern, PeerId, Pml, Rank, RequestId, Retention, SendOptions, Tag,
};

use btl::PostOffice;

const RANKS: u32 = 3;

fn main() {
    let (office, cards) = (PostOffice::default(), Cards::new(RANKS as usize));
    let open = |rank| {
        let directory = cards.directory(rank);
        let module: Box<dyn Btl> = Box::new(office.open(&directory));
        let pml = Pml::new(directory, vec![module.into()], Config::default());
        cards.publish(pml.card());
        pml
    };
    let ranks: Vec<_> = (0..RANKS as usize).map(open).collect();
    std::thread::scope(|scope| {
        for (rank, pml) in (0..).zip(ranks) {
            scope.spawn(move || shift(pml, rank));
        }
    });
}

/// Passes an eager message and a pipelined one to the next rank.
fn shift(mut pml: Pml, rank: u32) {
    let (next, previous) = ((rank + 1) % RANKS, (rank + RANKS - 1) % RANKS);
    let from = |source| Envelope { context: ContextId(0), source: Rank(source), tag: Tag(0) };
    for len in [8, 1 << 20] {
        let (mut sent, mut received) = (vec![rank as u8 + 1; len], vec![0; len]);
        // SAFETY: both vectors outlive their requests, which are waited for below.
        let (receive, send) = unsafe {
            let [source, destination] =
                [&mut sent, &mut received].map(|bytes| Buffer::bytes(bytes.as_mut_ptr(), len));
            let pattern = Pattern::exact(from(previous));
            (
                pml.receive(pattern, Some(PeerId(previous)), destination, Retention::default()),
                pml.send(PeerId(next), from(rank), source, SendOptions::default()),
            )
        };
        send.into_iter().chain([receive]).for_each(|request| wait(&mut pml, request));
        assert!(received.iter().all(|&byte| byte == previous as u8 + 1));
        println!("rank {rank} got {len} bytes from rank {previous}");
    }
    pml.close_all();
    while !pml.flush() {
        pml.progress();
    }
}

fn wait(pml: &mut Pml, request: RequestId) {
    while !pml.is_complete(request) {
        let sleeps = pml.arm();
        if !pml.progress() {
            Sleep::wait(&sleeps);
        }
        pml.disarm();
    }
    assert_eq!(pml.take(request).map(|completion| completion.error), Some(None));
}

#[cfg(test)]
mod tests {
    use halyard_btl::conformance::Fixture;

    fn fixture() -> Fixture {
        let office = super::PostOffice::default();
        Fixture::new(move |directory| office.open(&directory))
    }

    halyard_btl::conformance_suite!(fixture());

    #[test]
    fn it_carries_the_traffic_of_the_pml() {
        super::main();
    }
}
