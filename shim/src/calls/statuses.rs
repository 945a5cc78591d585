//! The fields of a status, and its Fortran forms, which have the same layout.

use crate::prelude::*;

/// `MPI_Status_get_source`
pub fn status_get_source<A: Abi>(status: &RawStatus<A>, source: IntOut) -> Result {
    source.set(status.field(A::F_SOURCE))
}

/// `MPI_Status_get_tag`
pub fn status_get_tag<A: Abi>(status: &RawStatus<A>, tag: IntOut) -> Result {
    tag.set(status.field(A::F_TAG))
}

/// `MPI_Status_get_error`
pub fn status_get_error<A: Abi>(status: &RawStatus<A>, error: IntOut) -> Result {
    error.set(status.field(A::F_ERROR))
}

/// `MPI_Test_cancelled`
pub fn test_cancelled<A: Abi>(status: &RawStatus<A>, flag: IntOut) -> Result {
    flag.set(status.is_cancelled())
}

/// `MPI_Status_set_source`
pub fn status_set_source<A: Abi>(status: &mut RawStatus<A>, source: c_int) -> Result {
    *status.field_mut(A::F_SOURCE) = source;
    Ok(())
}

/// `MPI_Status_set_tag`
pub fn status_set_tag<A: Abi>(status: &mut RawStatus<A>, tag: c_int) -> Result {
    *status.field_mut(A::F_TAG) = tag;
    Ok(())
}

/// `MPI_Status_set_error`
pub fn status_set_error<A: Abi>(status: &mut RawStatus<A>, error: c_int) -> Result {
    *status.field_mut(A::F_ERROR) = error;
    Ok(())
}

/// `MPI_Status_set_cancelled`
pub fn status_set_cancelled<A: Abi>(status: &mut RawStatus<A>, flag: bool) -> Result {
    status.set_private(status.bytes(), flag);
    Ok(())
}

/// `MPI_Status_c2f08`, `MPI_Status_f082c`
pub fn status_copy<A: Abi>(from: &RawStatus<A>, to: &mut RawStatus<A>) -> Result {
    to.0 = from.0;
    Ok(())
}

/// `MPI_Status_c2f`, `MPI_Status_f082f`
pub fn status_c2f<A: Abi>(from: &RawStatus<A>, to: ArrayOut<c_int>) -> Result {
    ensure!(!to.is(A::STATUS_IGNORE), Arg, "f_status is MPI_F_STATUS_IGNORE or null");
    to.fill(from.0.as_ref().iter().copied())
}

/// `MPI_Status_f2c`, `MPI_Status_f2f08`
pub fn status_f2c<A: Abi>(from: Array<c_int>, to: &mut RawStatus<A>) -> Result {
    ensure!(!from.is(A::STATUS_IGNORE), Arg, "f_status is MPI_F_STATUS_IGNORE or null");
    to.0.as_mut().copy_from_slice(from.first(A::F_STATUS_SIZE as usize)?);
    Ok(())
}
