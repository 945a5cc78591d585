! Each Fortran type is reduced as the compiler computes it, and has the external32 form of the standard.
! ranks: 3
#include "check.h"
program kinds
  use checks
  implicit none

  call begin()
#define NUMBER integer
#define DATATYPES [MPI_INTEGER, MPI_INTEGER4, matching(MPI_TYPECLASS_INTEGER, 4), f90_integer(9)]
#include "integer_kind.h"
#define NUMBER integer(selected_int_kind(2))
#define DATATYPES [MPI_INTEGER1, matching(MPI_TYPECLASS_INTEGER, 1), f90_integer(2)]
#include "integer_kind.h"
#define NUMBER integer(selected_int_kind(3))
#define DATATYPES [MPI_INTEGER2, matching(MPI_TYPECLASS_INTEGER, 2), f90_integer(3)]
#include "integer_kind.h"
#define NUMBER integer(selected_int_kind(10))
#define DATATYPES [MPI_INTEGER8, matching(MPI_TYPECLASS_INTEGER, 8), f90_integer(10)]
#include "integer_kind.h"
#define NUMBER integer(aint)
#define DATATYPES [MPI_AINT, MPI_OFFSET, MPI_COUNT]
#include "integer_kind.h"

#define PRECISION kind(1.0)
#define REALS [MPI_REAL, MPI_REAL4, matching(MPI_TYPECLASS_REAL, 4), f90_real(6, MPI_UNDEFINED)]
#define COMPLEXES [MPI_COMPLEX, MPI_COMPLEX8, matching(MPI_TYPECLASS_COMPLEX, 8), f90_complex(6, 37)]
#include "real_kind.h"
#define PRECISION kind(1d0)
#define REALS [MPI_DOUBLE_PRECISION, MPI_REAL8, matching(MPI_TYPECLASS_REAL, 8), f90_real(MPI_UNDEFINED, 38)]
#define COMPLEXES [MPI_DOUBLE_COMPLEX, MPI_COMPLEX16, matching(MPI_TYPECLASS_COMPLEX, 16), f90_complex(7, 1)]
#include "real_kind.h"

#define TRUTH logical
#define DATATYPE MPI_LOGICAL
#include "logical_kind.h"
#define TRUTH logical(c_bool)
#define DATATYPE MPI_C_BOOL
#include "logical_kind.h"

  call locations()
  call contents()
#if !defined(MPIF_H) && !defined(PEER)
  call sizes()
#endif
  call finish()

contains
#include "kinds.h"

  subroutine locations()
    integer :: integers(2, 2)
    real :: reals(2, 2)
    double precision :: doubles(2, 2)
    integers(:, 1) = [mod(rank, 2), rank]
    integers(:, 2) = [-rank, 10 + rank]
    reals = integers
    doubles = integers
    call MPI_Allreduce(MPI_IN_PLACE, integers, 2, MPI_2INTEGER, MPI_MINLOC, world, ierr)
    call MPI_Allreduce(MPI_IN_PLACE, reals, 2, MPI_2REAL, MPI_MAXLOC, world, ierr)
    call MPI_Allreduce(MPI_IN_PLACE, doubles, 2, MPI_2DOUBLE_PRECISION, MPI_MINLOC, world, ierr)
    EXPECT([integers, int(reals), int(doubles)], [0, 0, -2, 12, 1, 1, 0, 10, 0, 0, -2, 12])
  end subroutine

  subroutine contents()
    HANDLE(MPI_Datatype) :: datatype, parts(1)
    integer :: counts(3), combiner, integers(2)
    integer(aint) :: addresses(1)
    datatype = f90_real(7, MPI_UNDEFINED)
    EXPECT(datatype == f90_real(7, MPI_UNDEFINED))
    call MPI_Type_get_envelope(datatype, counts(1), counts(2), counts(3), combiner, ierr)
    call MPI_Type_get_contents(datatype, 2, 0, 0, integers, addresses, parts, ierr)
    EXPECT([counts, combiner, integers], [2, 0, 0, MPI_COMBINER_F90_REAL, 7, MPI_UNDEFINED])
  end subroutine

#if !defined(MPIF_H) && !defined(PEER)
  ! MPICH's mpi module takes one dimension at most.
  subroutine sizes()
    integer(int16) :: matrix(3, 2)
    complex :: deep(1, 1, 1, 1, 1, 1, 2)
    integer :: bytes(3)
    call MPI_Sizeof(matrix, bytes(1), ierr)
    call MPI_Sizeof(deep, bytes(2), ierr)
    call MPI_Sizeof(1d0, bytes(3), ierr)
    EXPECT(bytes, [2, 8, 8])
  end subroutine
#endif
end program
