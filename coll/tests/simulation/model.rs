//! What each collective must deliver, worked out naively, and the buffers that a process brings to it.

use std::ops::Range;

use halyard_btl::sim::Random;
use halyard_coll::{Array, Blocks, Call, Collective, Form, Kind, Operator, Reduction, UserCall};
use halyard_datatype::{Buffer, Constructor, Datatype, Kernel, Op, Predefined};

use crate::job::Shape;

/// Fills the gaps and ends of every buffer, and all of it once its collective is over.
const UNTOUCHED: u64 = 0xdead_dead_dead_dead;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combine {
    Sum,
    /// A user's operation that is associative and does not commute.
    Compose,
    /// A sum of doubles, whose bits show the order of its additions.
    Rounding,
}

/// One collective, with 64-bit elements.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub kind: Kind,
    /// The elements in a block, or the most if blocks vary.
    pub count: usize,
    /// A process.
    pub root: usize,
    pub in_place: bool,
    /// Whether some or all processes leave a gap after each element.
    pub has_gaps: bool,
    pub combine: Combine,
    /// Whether a success may hold anything, because the ranks were told to disagree.
    pub is_erroneous: bool,
}

impl Case {
    pub fn new(kind: Kind, count: usize) -> Self {
        Self {
            kind,
            count,
            root: 0,
            in_place: false,
            has_gaps: false,
            combine: Combine::Sum,
            is_erroneous: false,
        }
    }

    pub fn reduces(self) -> bool {
        use Kind::*;
        matches!(self.kind, Reduce | Allreduce | ReduceScatterBlock | ReduceScatter | Scan | Exscan)
    }

    pub fn suits(self, shape: Shape) -> bool {
        !shape.is_inter() || !(self.is_neighborly() || matches!(self.kind, Kind::Scan | Kind::Exscan))
    }

    fn is_neighborly(self) -> bool {
        self.kind as u8 >= Kind::NeighborAllgather as u8
    }

    /// A count from 0 to `self.count` that depends on `key` alone.
    fn varying(self, key: usize) -> usize {
        [self.count, 0, self.count / 2, self.count, 1.min(self.count)]
            [Random::new(key as u64).below(5) as usize]
    }

    fn values(self, from: usize, key: usize, elements: Range<usize>) -> Vec<u64> {
        let value = |index| Random::new((from << 44 | key << 28 | index) as u64).bits();
        let rounds = self.combine == Combine::Rounding;
        elements
            .map(value)
            .map(|bits| if rounds { (1e3 / (bits >> 50 | 1) as f64).to_bits() } else { bits })
            .collect()
    }

    /// The block that goes `from` one process `to` another.
    fn block(self, shape: Shape, from: usize, to: usize) -> Vec<u64> {
        use Kind::*;
        let per_group = self.count + usize::from(from >= shape.split);
        let (key, count) = match self.kind {
            Bcast | Gather | Allgather => (0, per_group),
            Scatter | Alltoall => (to, per_group),
            Gatherv | Allgatherv => (0, self.varying(from)),
            _ => (to, self.varying(from + to + from * to)),
        };
        self.values(from, key, 0..count)
    }

    fn reduced(self, processes: Range<usize>, elements: Range<usize>) -> Vec<u64> {
        let combine = |low: Vec<u64>, high: Vec<u64>| {
            let op = if self.combine == Combine::Compose { compose } else { u64::wrapping_add };
            low.into_iter().zip(high).map(|(low, high)| op(low, high)).collect()
        };
        processes.map(|from| self.values(from, 0, elements.clone())).reduce(combine).unwrap_or_default()
    }
}

/// Composes two maps `x -> a * x + b`, each held as the halves of a word.
fn compose(low: u64, high: u64) -> u64 {
    let [(a, b), (c, d)] = [low, high].map(|map| ((map >> 32) as u32 | 1, map as u32));
    u64::from(a.wrapping_mul(c)) << 32 | u64::from(b.wrapping_mul(c).wrapping_add(d))
}

/// Blocks of elements, with a guard word at each end.
struct Memory {
    words: Vec<u64>,
    bounds: Vec<usize>,
    stride: usize,
}

impl Memory {
    fn new(blocks: &[Vec<u64>], stride: usize) -> Self {
        let elements = blocks.iter().flatten().flat_map(|&value| [value, UNTOUCHED].into_iter().take(stride));
        let words = [UNTOUCHED].into_iter().chain(elements).chain([UNTOUCHED]).collect();
        let mut bounds = vec![0];
        blocks.iter().for_each(|block| bounds.push(bounds[bounds.len() - 1] + block.len()));
        Self { words, bounds, stride }
    }

    fn array<'d>(&mut self, blocks: Range<usize>, datatype: &'d Datatype) -> Array<'d> {
        let (base, count) = self.locate(blocks);
        // SAFETY: the words hold these elements.
        unsafe { Array::new(base, count, datatype) }.unwrap()
    }

    fn locate(&mut self, blocks: Range<usize>) -> (*mut u8, usize) {
        let (first, end) = (self.bounds[blocks.start], self.bounds[blocks.end]);
        (self.words.as_mut_ptr().wrapping_add(1 + first * self.stride).cast(), end - first)
    }

    fn buffers(&mut self, datatype: &Datatype) -> Vec<Buffer> {
        (1..self.bounds.len()).map(|end| self.array(end - 1..end, datatype).into()).collect()
    }

    fn blocks<'d>(&mut self, buffers: &'d [Buffer], datatype: &'d Datatype, kind: Kind) -> Blocks<'d> {
        if buffers.is_empty() || kind as u8 >= Kind::Gatherv as u8 {
            return Blocks::Irregular(buffers);
        }
        Blocks::Regular(self.array(0..buffers.len(), datatype), self.bounds[1])
    }
}

/// One process's part in a case.
pub struct Part {
    pub case: Case,
    /// The first element received, once the collective has succeeded.
    pub first_result: Option<u64>,
    shape: Shape,
    process: usize,
    datatype: Datatype,
    send: Memory,
    receive: Memory,
    sent: Vec<u64>,
    expected: Vec<u64>,
    /// Where each rank's share of a reduce-scatter starts.
    shares: Vec<usize>,
}

impl Part {
    pub fn new(mut case: Case, shape: Shape, process: usize) -> Self {
        use Kind::*;
        let (peers, group, is_root) = (shape.peers(process), shape.group(process), process == case.root);
        case.in_place &= !shape.is_inter()
            && (is_root || !matches!(case.kind, Gather | Gatherv | Scatter | Scatterv | Reduce));
        let count = case.count;
        let mut shares = vec![0];
        for rank in 0..group.len() {
            let even = count * if shape.is_inter() { peers.len() } else { 1 };
            let is_even = case.kind != ReduceScatter || shape.is_inter();
            shares.push(shares[rank] + if is_even { even } else { case.varying(rank) });
        }
        let to = |to| case.block(shape, process, to);
        let from = |from| case.block(shape, from, process);
        let root = || peers.contains(&case.root).then_some(case.root).into_iter();
        let if_root = || peers.clone().filter(|_| is_root);
        let input = |count| vec![case.values(process, 0, 0..count)];
        let rank = process - group.start;
        let (sent, expected): (Vec<_>, Vec<_>) = match case.kind {
            Barrier => (vec![], vec![]),
            Bcast if is_root => (vec![to(0)], vec![]),
            Bcast => (vec![], root().map(from).collect()),
            Gather | Gatherv => (root().map(to).collect(), if_root().map(from).collect()),
            Scatter | Scatterv => (if_root().map(to).collect(), root().map(from).collect()),
            Allgather | Allgatherv => (vec![to(0)], peers.map(from).collect()),
            Alltoall | Alltoallv | Alltoallw => (peers.clone().map(to).collect(), peers.map(from).collect()),
            Reduce if !is_root => (input(count), vec![vec![]]),
            Reduce | Allreduce => (input(count), vec![case.reduced(peers, 0..count)]),
            Scan | Exscan => {
                (input(count), vec![case.reduced(0..process + usize::from(case.kind == Scan), 0..count)])
            }
            ReduceScatter | ReduceScatterBlock => {
                (input(shares[group.len()]), vec![case.reduced(peers, shares[rank]..shares[rank + 1])])
            }
            _ => (
                neighbors(shape, process, true).map(to).collect(),
                neighbors(shape, process, false).map(from).collect(),
            ),
        };
        let mut before: Vec<_> = expected.iter().map(|block| vec![UNTOUCHED; block.len()]).collect();
        let mut expected = expected;
        match case.kind {
            _ if !case.in_place => {}
            Gather | Gatherv | Allgather | Allgatherv => before[rank] = sent[0].clone(),
            Scatter | Scatterv => expected = before.clone(),
            Alltoall | Alltoallv | Alltoallw => before = sent.clone(),
            _ if case.reduces() => before = sent.clone(),
            _ => {}
        }
        // Only a reduction needs the same layout everywhere.
        let stride = 1 + usize::from(case.has_gaps && (case.reduces() || process % 3 != 1));
        let element = Datatype::from(if case.combine == Combine::Rounding {
            Predefined::Double
        } else {
            Predefined::Uint64
        });
        let datatype = match stride {
            1 => element,
            _ => Datatype::new(Constructor::Resized { inner: element, lower_bound: 0, extent: 16 }).unwrap(),
        };
        let (send, receive) = (Memory::new(&sent, stride), Memory::new(&before, stride));
        let mut expected = Memory::new(&expected, stride).words;
        // What follows the result of a reduction in place is still the input.
        let result_len = expected.len() - 1;
        expected.splice(result_len.., receive.words[result_len..].iter().copied());
        Self {
            case,
            first_result: None,
            shape,
            process,
            datatype,
            sent: send.words.clone(),
            send,
            receive,
            expected,
            shares,
        }
    }

    pub fn with_call(&mut self, form: Form, plan: impl FnOnce(&Call<'_>)) {
        use Kind::*;
        let Self { case, shape, process, ref datatype, ref mut send, ref mut receive, .. } = *self;
        let (kind, group) = (case.kind, shape.group(process));
        let root = (case.root + shape.size - group.start) % shape.size;
        let (sends, receives) = (send.buffers(datatype), receive.buffers(datatype));
        let (all_sent, all_received) =
            (send.blocks(&sends, datatype, kind), receive.blocks(&receives, datatype, kind));
        let (own_sent, own_received) =
            (sends.first().filter(|_| !case.in_place), receives.first().filter(|_| !case.in_place));
        let kernel = Kernel::find(Op::Sum, datatype).unwrap();
        let operator = match case.combine {
            Combine::Compose => Operator::User { commutes: false },
            Combine::Sum | Combine::Rounding => Operator::Predefined(Op::Sum, &kernel),
        };
        let reduction = case.reduces().then(|| Reduction {
            output: receive.locate(0..1).0,
            input: if case.in_place { receive } else { send }.array(0..1, datatype),
            operator,
        });
        let edges = |is_outgoing, buffers: &[Buffer]| {
            neighbors(shape, process, is_outgoing).zip(buffers.to_vec()).collect::<Vec<_>>()
        };
        let (outgoing, incoming) = (edges(true, &sends), edges(false, &receives));
        let is_bystander = shape.is_inter() && group.contains(&case.root) && process != case.root;
        let collective = match (kind, &reduction) {
            (Bcast | Gather | Gatherv | Scatter | Scatterv | Reduce, _) if is_bystander => Collective::Idle,
            (Barrier, _) => Collective::Barrier,
            (Bcast, _) => Collective::Bcast { data: sends.first().or(receives.first()).unwrap(), root },
            (Gather | Gatherv, _) => Collective::Gather { own: own_sent, all: all_received, root },
            (Scatter | Scatterv, _) => Collective::Scatter { own: own_received, all: all_sent, root },
            (Allgather | Allgatherv, _) => Collective::Allgather { own: own_sent, all: all_received },
            (Alltoall | Alltoallv | Alltoallw, _) => {
                Collective::Alltoall { send: own_sent.map(|_| all_sent), receive: all_received }
            }
            (Reduce, Some(reduction)) => Collective::Reduce(reduction, root),
            (Allreduce, Some(reduction)) => Collective::Allreduce(reduction),
            (Scan | Exscan, Some(reduction)) => Collective::Scan(reduction),
            (_, Some(reduction)) => Collective::ReduceScatter(reduction, &self.shares),
            (_, None) => Collective::Neighbors { sends: &outgoing, receives: &incoming },
        };
        plan(&Call { kind, form, collective });
    }

    pub fn call(&self, call: UserCall) {
        for index in (0..call.count).map(|index| index * self.send.stride) {
            // SAFETY: the schedule names two arrays of this part's datatype.
            unsafe {
                let inout = call.inout.cast::<u64>().add(index);
                *inout = compose(*call.input.cast::<u64>().add(index), *inout);
            }
        }
    }

    /// Checks the buffers, and overwrites them as a program may once its call is over.
    pub fn retire(&mut self, has_succeeded: bool) {
        let about = format_args!("process {} of {:?} in {:?}", self.process, self.shape, self.case);
        assert!(self.send.words == self.sent, "{about} had its input changed");
        assert!(
            [self.receive.words.first(), self.receive.words.last()] == [Some(&UNTOUCHED); 2],
            "{about} overflowed"
        );
        if has_succeeded && self.case.combine != Combine::Rounding && !self.case.is_erroneous {
            let wrong =
                self.receive.words.iter().zip(&self.expected).position(|(got, expected)| got != expected);
            assert_eq!(wrong, None, "{about} has a wrong word");
        }
        self.first_result = Some(self.receive.words[1]).filter(|&word| has_succeeded && word != UNTOUCHED);
        self.send.words.fill(UNTOUCHED);
        self.receive.words.fill(UNTOUCHED);
    }

    pub fn assert_retired(&self) {
        assert!(
            self.receive.words.iter().all(|&word| word == UNTOUCHED),
            "{:?} wrote after its end",
            self.case
        );
    }

    /// Puts the input back, for another run of the same plan. The call must not be in place.
    pub fn refill(&mut self) {
        self.send.words.copy_from_slice(&self.sent);
    }
}

/// A ring with a doubled edge, a chord, and an edge to oneself.
fn neighbors(shape: Shape, process: usize, is_outgoing: bool) -> impl Iterator<Item = usize> {
    let step = if is_outgoing { 1 } else { shape.size - 1 };
    [1, 0, 2, 1].into_iter().map(move |distance| (process + distance * step) % shape.size)
}
