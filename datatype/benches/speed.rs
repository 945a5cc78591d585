//! Times packing, unpacking and reducing in one process: `cargo bench -p halyard-datatype`.

use std::hint::black_box;
use std::time::Instant;

use halyard_datatype::{Buffer, Constructor, Datatype, Field, Kernel, Op, Predefined as P};

const BYTES: usize = 128 << 10;
const PIECE: usize = 8 << 10;

/// The best of many runs, in microseconds.
fn time(mut work: impl FnMut()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64() * 1e6
    };
    (0..300).map(once).fold(f64::MAX, f64::min)
}

fn layouts() -> Vec<(&'static str, Constructor)> {
    let vector = |basic: P, block_len: usize, stride| Constructor::Vector {
        count: BYTES / basic.size() / block_len,
        block_len,
        stride,
        inner: basic.into(),
    };
    let places = (0..BYTES as isize / 8).map(|i| 3 * i + i * i % 7 % 2);
    let field = |offset, len, basic: P| Field { offset, len, datatype: basic.into() };
    let inner = Datatype::from(P::Double);
    vec![
        ("every 2nd double", vector(P::Double, 1, 2)),
        ("every 8th double", vector(P::Double, 1, 8)),
        ("3 doubles of 4", vector(P::Double, 3, 4)),
        ("32 doubles of 64", vector(P::Double, 32, 64)),
        ("every 2nd int", vector(P::Int, 1, 2)),
        ("every 2nd char", vector(P::Char, 1, 2)),
        (
            "scattered doubles",
            Constructor::IndexedBlock {
                block_len: 1,
                displacements: places.clone().collect(),
                inner: inner.clone(),
            },
        ),
        (
            "uneven blocks",
            Constructor::Indexed {
                blocks: places.take(BYTES / 12).map(|at| (1 + at as usize % 2, at)).collect(),
                inner,
            },
        ),
        (
            "array of structs",
            Constructor::Struct {
                fields: vec![field(0, 1, P::Int), field(8, 3, P::Double), field(40, 1, P::Short)],
            },
        ),
    ]
}

fn main() {
    let (mut memory, mut other) = (vec![1u8; 16 * BYTES], vec![1u8; BYTES]);
    let (memory, other) = (black_box(memory.as_mut_ptr()), black_box(other.as_mut_ptr()));
    println!("{:24} pack µs  unpack µs  ({BYTES} bytes in pieces of {PIECE})", "");
    for (name, constructor) in layouts() {
        let datatype = Datatype::new(constructor).expect("the layouts are valid");
        // SAFETY: no layout spans more than `memory`, and a piece fits in `other`.
        let (pack, unpack) = unsafe {
            let buffer =
                Buffer::typed(memory, (BYTES / datatype.size()).max(1), &datatype).expect("it is small");
            let pieces = || (0..buffer.len()).step_by(PIECE).map(|at| (at, PIECE.min(buffer.len() - at)));
            (
                time(|| pieces().for_each(|(at, len)| buffer.pack(at, other, len))),
                time(|| pieces().for_each(|(at, len)| buffer.unpack(at, other, len))),
            )
        };
        println!("{name:24} {pack:7.1} {unpack:10.1}");
    }
    let reductions = [
        (Op::Sum, P::Char),
        (Op::Sum, P::Int),
        (Op::Sum, P::Float),
        (Op::Max, P::Double),
        (Op::Land, P::CBool),
        (Op::Prod, P::CDoubleComplex),
        (Op::Sum, P::LongDouble),
        (Op::Minloc, P::DoubleInt),
    ];
    for (op, basic) in reductions {
        let kernel = Kernel::find(op, &basic.into()).expect("the operation applies");
        // SAFETY: both arrays hold `BYTES`. Zeros keep the arithmetic clear of slow special values.
        let micros = unsafe {
            [memory, other].into_iter().for_each(|array| array.write_bytes(0, BYTES));
            time(|| kernel.apply(memory, other, BYTES / basic.extent()))
        };
        println!("{:10} {:22} {micros:7.1} µs", op.name(), basic.name());
    }
}
