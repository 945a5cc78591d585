//! Reads and writes. They differ in their direction, their position, who calls, and how they complete.

use halyard_runtime::file::Coordination::{Collective, Independent};
use halyard_runtime::file::Direction::{Read, Write};
use halyard_runtime::file::Position::{At, Individual, Shared};
use halyard_runtime::file::{Data, File, Transfer};

use super::TypeHandle;
use crate::prelude::*;

/// # Safety
/// The memory must stay valid until the transfer is complete.
unsafe fn data<A: Abi>(base: *mut u8, count: Result<usize>, datatype: TypeHandle<A>) -> Result<Data> {
    let count = count?;
    if count == 0 && datatype.is_null() {
        return Ok(Data::empty());
    }
    // SAFETY: the caller's promise.
    unsafe { Data::new(base, count, datatype.share()?) }
}

/// Each row is a position, who calls, and for both directions the names of the blocking, the nonblocking and the
/// split call, as far as they exist.
macro_rules! transfers {
    ($($position:ident $(($offset:ident))?, $coordination:ident: $read:tt $write:tt;)+) => {$(
        transfers!(@forms Read, $position [$($offset)?], $coordination, $read);
        transfers!(@forms Write, $position [$($offset)?], $coordination, $write);
    )+};
    (@forms $direction:ident, $position:ident $offset:tt, $coordination:ident,
        [$blocking:ident $(, start $start:ident)? $(, split $begin:ident $end:ident)?]) => {
        transfers!(@call $blocking, $direction, $position $offset, $coordination,
            |file: &File, transfer, status: StatusOut<A>| status.conclude(file.transfer(transfer)));
        $(transfers!(@call $start, $direction, $position $offset, $coordination,
            |file: Arc<File>, transfer, request: RequestOut<A>| request.give(file.start(transfer)?));)?
        $(
            transfers!(@call $begin, $direction, $position $offset, $coordination,
                |file: Arc<File>, transfer| file.begin(transfer));

            pub fn $end<A: Abi>(file: &File, _base: *mut u8, status: StatusOut<A>) -> Result {
                status.conclude(file.end($direction)?)
            }
        )?
    };
    (@call $name:ident, $direction:ident, $position:ident [$($offset:ident)?], $coordination:ident,
        |$file:ident: $file_type:ty, $transfer:ident $(, $out:ident: $out_type:ty)?| $body:expr) => {
        pub unsafe fn $name<A: Abi>(
            $file: $file_type,
            $($offset: i64,)?
            base: *mut u8,
            count: Result<usize>,
            datatype: TypeHandle<A>,
            $($out: $out_type,)?
        ) -> Result {
            // SAFETY: MPI obliges the program to keep the memory valid until the transfer is complete.
            let (position, data) = ($position $(($offset))?, unsafe { data(base, count, datatype) });
            let $transfer = Transfer { direction: $direction, position, coordination: $coordination, data };
            $body
        }
    };
}

transfers! {
    At(offset), Independent:
        // `MPI_File_read_at`, `MPI_File_iread_at`
        [file_read_at, start file_iread_at]
        // `MPI_File_write_at`, `MPI_File_iwrite_at`
        [file_write_at, start file_iwrite_at];
    Individual, Independent:
        // `MPI_File_read`, `MPI_File_iread`
        [file_read, start file_iread]
        // `MPI_File_write`, `MPI_File_iwrite`
        [file_write, start file_iwrite];
    Shared, Independent:
        // `MPI_File_read_shared`, `MPI_File_iread_shared`
        [file_read_shared, start file_iread_shared]
        // `MPI_File_write_shared`, `MPI_File_iwrite_shared`
        [file_write_shared, start file_iwrite_shared];
    At(offset), Collective:
        // `MPI_File_read_at_all`, `MPI_File_iread_at_all`
        // `MPI_File_read_at_all_begin`, `MPI_File_read_at_all_end`
        [file_read_at_all, start file_iread_at_all, split file_read_at_all_begin file_read_at_all_end]
        // `MPI_File_write_at_all`, `MPI_File_iwrite_at_all`
        // `MPI_File_write_at_all_begin`, `MPI_File_write_at_all_end`
        [file_write_at_all, start file_iwrite_at_all, split file_write_at_all_begin file_write_at_all_end];
    Individual, Collective:
        // `MPI_File_read_all`, `MPI_File_iread_all`, `MPI_File_read_all_begin`, `MPI_File_read_all_end`
        [file_read_all, start file_iread_all, split file_read_all_begin file_read_all_end]
        // `MPI_File_write_all`, `MPI_File_iwrite_all`, `MPI_File_write_all_begin`, `MPI_File_write_all_end`
        [file_write_all, start file_iwrite_all, split file_write_all_begin file_write_all_end];
    Shared, Collective:
        // `MPI_File_read_ordered`, `MPI_File_read_ordered_begin`, `MPI_File_read_ordered_end`
        [file_read_ordered, split file_read_ordered_begin file_read_ordered_end]
        // `MPI_File_write_ordered`, `MPI_File_write_ordered_begin`, `MPI_File_write_ordered_end`
        [file_write_ordered, split file_write_ordered_begin file_write_ordered_end];
}
