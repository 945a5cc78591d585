//! The order of the basic types in the packed stream.
//!
//! A signature describes one period of the stream, so repeating a type leaves it as it is.

use std::sync::Arc;

use crate::Predefined;

/// An endless, periodic sequence of basic types.
#[derive(Clone, Debug)]
pub(crate) enum Signature {
    Uniform(Predefined),
    Mixed(Arc<Period>),
}

/// Stretches of other signatures, each with its length in bytes.
#[derive(Debug)]
pub(crate) struct Period {
    stretches: Vec<(Signature, usize)>,
    amount: Amount,
}

/// A piece of the stream, measured three ways.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Amount {
    pub(crate) bytes: usize,
    pub(crate) elements: usize,
    /// Bytes in external32, which are never more than `bytes`.
    pub(crate) external: usize,
}

impl Amount {
    fn plus(self, other: Self, times: usize) -> Option<Self> {
        let bytes = self.bytes.checked_add(other.bytes.checked_mul(times)?)?;
        let elements = self.elements + other.elements * times;
        Some(Self { bytes, elements, external: self.external + other.external * times })
    }
}

impl Signature {
    /// Joins stretches of whole periods, whose total length must fit in an address.
    pub(crate) fn concatenate<'a>(parts: impl Iterator<Item = (&'a Self, usize)>) -> Option<Self> {
        let mut stretches: Vec<(Self, usize)> = Vec::new();
        let mut amount = Amount::default();
        for (signature, bytes) in parts.filter(|&(_, bytes)| bytes > 0) {
            let period = signature.period();
            amount = amount.plus(period, bytes / period.bytes)?;
            match stretches.last_mut() {
                Some((last, len)) if last.is(signature) => *len += bytes,
                _ => stretches.push((signature.clone(), bytes)),
            }
        }
        match stretches.len() {
            0 | 1 => stretches.pop().map(|(only, _)| only),
            _ => Some(Self::Mixed(Arc::new(Period { stretches, amount }))),
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Uniform(a), Self::Uniform(b)) => a == b,
            (Self::Mixed(a), Self::Mixed(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    fn period(&self) -> Amount {
        match self {
            Self::Uniform(basic) => Amount {
                bytes: basic.size(),
                elements: if basic.pair().is_some() { 2 } else { 1 },
                external: basic.external_size(),
            },
            Self::Mixed(period) => period.amount,
        }
    }

    /// Calls `visit` with the type and length of each stretch in `len` bytes of whole periods. Pairs
    /// are taken apart.
    pub(crate) fn for_each_stretch(&self, len: usize, visit: &mut dyn FnMut(Predefined, usize)) {
        let periods = 0..len / self.period().bytes;
        match self {
            Self::Uniform(basic) => match basic.pair() {
                None => visit(*basic, len),
                Some((value, index)) => periods.for_each(|_| {
                    visit(value, value.size());
                    visit(index, index.size());
                }),
            },
            Self::Mixed(period) => periods.for_each(|_| {
                period.stretches.iter().for_each(|(signature, len)| signature.for_each_stretch(*len, visit));
            }),
        }
    }

    /// The start of the stream that is `len` long by `measure`, unless it ends inside an element.
    pub(crate) fn prefix(&self, len: usize, measure: fn(Amount) -> usize) -> Option<Amount> {
        let period = self.period();
        let mut sum = Amount::default().plus(period, len / measure(period))?;
        if measure(sum) == len {
            return Some(sum);
        }
        match self {
            Self::Uniform(basic) => {
                let (value, _) = basic.pair()?;
                sum.plus(Self::Uniform(value).period(), 1).filter(|&sum| measure(sum) == len)
            }
            Self::Mixed(period) => {
                for (signature, bytes) in &period.stretches {
                    let whole = signature.prefix(*bytes, |amount| amount.bytes)?;
                    let left = len - measure(sum);
                    if left <= measure(whole) {
                        return sum.plus(signature.prefix(left, measure)?, 1);
                    }
                    sum = sum.plus(whole, 1)?;
                }
                None
            }
        }
    }
}
