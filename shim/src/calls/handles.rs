//! Handles to and from integers. The number of every valid handle fits in one.

use crate::prelude::*;

/// `MPI_Comm_c2f`, `MPI_Comm_toint`, `MPI_Errhandler_c2f`, `MPI_Errhandler_toint`, `MPI_File_c2f`,
/// `MPI_File_toint`, `MPI_Group_c2f`, `MPI_Group_toint`, `MPI_Info_c2f`, `MPI_Info_toint`, `MPI_Message_c2f`,
/// `MPI_Message_toint`, `MPI_Op_c2f`, `MPI_Op_toint`, `MPI_Request_c2f`, `MPI_Request_toint`,
/// `MPI_Session_c2f`, `MPI_Session_toint`, `MPI_Type_c2f`, `MPI_Type_toint`, `MPI_Win_c2f`, `MPI_Win_toint`
pub fn handle_to_int<A: Abi, K: Kind>(handle: Handle<A, K>) -> c_int {
    handle.bits() as c_int
}

/// `MPI_Comm_f2c`, `MPI_Comm_fromint`, `MPI_Errhandler_f2c`, `MPI_Errhandler_fromint`, `MPI_File_f2c`,
/// `MPI_File_fromint`, `MPI_Group_f2c`, `MPI_Group_fromint`, `MPI_Info_f2c`, `MPI_Info_fromint`,
/// `MPI_Message_f2c`, `MPI_Message_fromint`, `MPI_Op_f2c`, `MPI_Op_fromint`, `MPI_Request_f2c`,
/// `MPI_Request_fromint`, `MPI_Session_f2c`, `MPI_Session_fromint`, `MPI_Type_f2c`, `MPI_Type_fromint`,
/// `MPI_Win_f2c`, `MPI_Win_fromint`
pub fn handle_from_int<A: Abi, K: Kind>(int: c_int) -> Handle<A, K> {
    Handle::new(int as u32)
}
