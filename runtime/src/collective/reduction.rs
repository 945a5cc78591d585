//! The collectives that combine data.

use halyard_coll::{Collective, Kind, Reduction};

use super::arguments::{Role, aliased, array, check_in_place};
use super::movement::stand_by;
use super::{Launcher, Root};
use crate::datatype::Type;
use crate::op::{Operator, Reducer};
use crate::{Error, Result, error};

/// The arguments that every reduction has.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    /// `None` for `MPI_IN_PLACE`.
    send: Option<*mut u8>,
    receive: *mut u8,
    datatype: &'a Type,
    operator: &'a Operator,
}

impl<'a> Operands<'a> {
    /// `send` is `None` for `MPI_IN_PLACE`.
    ///
    /// # Safety
    ///
    /// Each buffer that the call uses must stay valid, and otherwise unused, whenever it runs.
    #[inline(always)]
    pub unsafe fn new(
        send: Option<*mut u8>,
        receive: *mut u8,
        datatype: &'a Type,
        operator: &'a Operator,
    ) -> Self {
        Self { send, receive, datatype, operator }
    }

    #[cold]
    fn withdraw(self, launcher: impl Launcher, error: Error) -> Error {
        launcher.withdraw(Kind::Reduce, matches!(self.operator, Operator::User { .. }), error)
    }

    /// Launches a reduction of `count` instances, of which this rank receives `results`.
    #[inline(always)]
    fn launch<L: Launcher>(
        self,
        launcher: L,
        kind: Kind,
        [count, results]: [usize; 2],
        shape: Shape<'_>,
    ) -> Result<L::Output> {
        let Self { send, receive, datatype, operator } = self;
        // SAFETY: `new` was promised the buffers.
        let input = unsafe { array(send.unwrap_or(receive), count, datatype) }?;
        let reducer = operator.bind(datatype)?;
        // SAFETY: as above.
        let output = unsafe { datatype.buffer(receive, results) };
        let fault = output.map_or_else(Some, |it| (send == Some(receive) && !it.is_empty()).then(aliased));
        match (fault, &shape) {
            (None, _) => {}
            (Some(error), Shape::Rooted(_)) => return Err(self.withdraw(launcher, error)),
            (Some(error), _) => return Err(error),
        }
        let operator = match &reducer {
            Reducer::Predefined(op, kernel) => halyard_coll::Operator::Predefined(*op, kernel),
            Reducer::User(user) => halyard_coll::Operator::User { commutes: user.commutes },
        };
        let reduction = Reduction { input, output: receive, operator };
        let collective = match shape {
            Shape::Rooted(root) => Collective::Reduce(&reduction, root),
            Shape::All => Collective::Allreduce(&reduction),
            Shape::Scattered(bounds) => Collective::ReduceScatter(&reduction, bounds),
            Shape::Prefix => Collective::Scan(&reduction),
        };
        // SAFETY: as above.
        unsafe { launcher.launch(kind, collective, Some(&reducer)) }
    }
}

/// Where the result goes.
enum Shape<'a> {
    Rooted(usize),
    All,
    Scattered(&'a [usize]),
    Prefix,
}

/// `MPI_Reduce`. It asks for the operands and their count only if this rank has a part.
#[inline(always)]
pub fn reduce<'a, L: Launcher>(
    launcher: L,
    root: Root,
    arguments: impl FnOnce() -> Result<(Operands<'a>, usize)>,
) -> Result<L::Output> {
    let Some(Role { root, is_root, has_block }) = root.role(launcher.comm())? else {
        return stand_by(launcher, Kind::Reduce);
    };
    let (mut operands, count) = arguments()?;
    if !is_root && operands.send.is_none() {
        return Err(operands.withdraw(launcher, error!(Buffer, "only the root may pass MPI_IN_PLACE")));
    }
    operands.send = operands.send.filter(|_| has_block);
    operands.launch(launcher, Kind::Reduce, [count, if is_root { count } else { 0 }], Shape::Rooted(root))
}

/// `MPI_Allreduce`.
#[inline(always)]
pub fn allreduce<L: Launcher>(launcher: L, operands: Operands<'_>, count: usize) -> Result<L::Output> {
    check_in_place(launcher.comm(), operands.send.is_none())?;
    operands.launch(launcher, Kind::Allreduce, [count; 2], Shape::All)
}

/// `MPI_Reduce_scatter` and `MPI_Reduce_scatter_block`, with a count for each rank of the local group.
#[inline(always)]
pub fn reduce_scatter<L: Launcher>(
    launcher: L,
    kind: Kind,
    operands: Operands<'_>,
    count_of: impl Fn(usize) -> Result<usize>,
) -> Result<L::Output> {
    let (me, size) = (launcher.comm().rank().0 as usize, launcher.comm().size() as usize);
    check_in_place(launcher.comm(), operands.send.is_none())?;
    let mut bounds = smallvec::SmallVec::<[usize; 17]>::from_elem(0, size + 1);
    for rank in 0..size {
        let end = bounds[rank].checked_add(count_of(rank)?);
        bounds[rank + 1] = end.ok_or_else(|| error!(Count, "the sum of the receive counts overflows"))?;
    }
    operands.launch(launcher, kind, [bounds[size], bounds[me + 1] - bounds[me]], Shape::Scattered(&bounds))
}

/// `MPI_Scan` and `MPI_Exscan`.
#[inline(always)]
pub fn scan<L: Launcher>(launcher: L, kind: Kind, operands: Operands<'_>, count: usize) -> Result<L::Output> {
    launcher.comm().require_intra()?;
    let has_result = kind == Kind::Scan || launcher.comm().rank().0 > 0;
    operands.launch(launcher, kind, [count, if has_result { count } else { 0 }], Shape::Prefix)
}
