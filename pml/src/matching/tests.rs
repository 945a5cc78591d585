//! Both queues against a plain list.

use quickcheck::{Arbitrary, Gen, QuickCheck};

use super::{Posted, Unexpected};
use crate::{ContextId, Envelope, Pattern, Rank, Tag};

#[derive(Clone, Debug)]
struct Step {
    action: u8,
    envelope: Envelope,
    kind: usize,
}

impl Arbitrary for Step {
    fn arbitrary(g: &mut Gen) -> Self {
        let mut below = |bound: u8| u8::arbitrary(g) % bound;
        let envelope = Envelope {
            context: ContextId(below(2).into()),
            source: Rank(below(4).into()),
            tag: Tag(below(6).into()),
        };
        Self { action: below(10), envelope, kind: usize::from(below(12)).saturating_sub(8) }
    }
}

fn check(property: fn(Vec<Step>)) {
    QuickCheck::new().rng(Gen::from_size_and_seed(400, 1)).tests(300).quickcheck(property);
}

#[test]
fn a_message_takes_the_oldest_receive_that_accepts_it() {
    check(|steps| {
        let (mut queue, mut list) = (Posted::default(), Vec::<(Pattern, usize)>::new());
        let stays = |value: usize| value.is_multiple_of(50);
        for (number, Step { action, envelope, kind }) in steps.into_iter().enumerate() {
            match action {
                0..5 => {
                    queue.push(Pattern::of_kind(kind, envelope), number);
                    list.push((Pattern::of_kind(kind, envelope), number));
                }
                5 if !list.is_empty() => {
                    let (pattern, value) = list.remove(number * 7 % list.len());
                    assert!(queue.remove(pattern, value));
                    assert!(!queue.remove(pattern, value));
                }
                _ => {
                    let oldest =
                        list.iter().find(|(pattern, _)| pattern.accepts(envelope)).map(|entry| entry.1);
                    list.retain(|&(_, value)| Some(value) != oldest || stays(value));
                    assert_eq!(queue.take(envelope, stays), oldest);
                }
            }
            assert_eq!(queue.is_empty(), list.is_empty());
        }
    });
}

#[test]
fn a_receive_takes_the_oldest_message_that_it_accepts() {
    check(|steps| {
        let (mut queue, mut list) = (Unexpected::default(), Vec::new());
        for (number, Step { action, envelope, kind }) in steps.into_iter().enumerate() {
            if action < 3 + (number / 60 % 2 * 5) as u8 {
                queue.push(envelope, number);
                list.push((envelope, number));
                continue;
            }
            let pattern = Pattern::of_kind(kind, envelope);
            let oldest = list.iter().position(|&(envelope, _)| pattern.accepts(envelope));
            assert_eq!(queue.find(pattern).map(|key| queue.remove(key)), oldest.map(|at| list.remove(at)));
            assert!(queue.iter().map(|(_, envelope, value)| (envelope, *value)).eq(list.iter().copied()));
        }
    });
}
