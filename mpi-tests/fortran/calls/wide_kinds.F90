! As kinds.F90, for the types that the standard makes optional and C may lack.
! ranks: 3
! only: shm abi
! halyard: MPICH's MPI_SIZEOF lacks these kinds, and it packs nothing of an F90 type
! not: openmpi, whose modules lack some of these kinds
#include "check.h"
program wide_kinds
  use checks
  implicit none

  call begin()
#define NUMBER integer(selected_int_kind(19))
#define DATATYPES [MPI_INTEGER16, f90_integer(19), matching(MPI_TYPECLASS_INTEGER, 16)]
#include "integer_kind.h"

  ! On x86-64 this is real(10), which takes 16 bytes as real(16) does.
#define PRECISION selected_real_kind(16)
#define REALS [f90_real(16, MPI_UNDEFINED), f90_real(1, 308)]
#define COMPLEXES [f90_complex(16, MPI_UNDEFINED)]
#include "real_kind.h"
  ! Debian's flang 22 has no real(16).
#if !defined(__flang__) || __flang_major__ < 22
#define PRECISION selected_real_kind(19)
#define REALS [MPI_REAL16, f90_real(19, MPI_UNDEFINED), f90_real(33, 4931), matching(MPI_TYPECLASS_REAL, 16)]
#define COMPLEXES [MPI_COMPLEX32, f90_complex(19, 1), matching(MPI_TYPECLASS_COMPLEX, 32)]
#include "real_kind.h"
#endif

#define TRUTH logical(1)
#define DATATYPE MPI_LOGICAL1
#include "logical_kind.h"
#define TRUTH logical(2)
#define DATATYPE MPI_LOGICAL2
#include "logical_kind.h"
#define TRUTH logical(4)
#define DATATYPE MPI_LOGICAL4
#include "logical_kind.h"
#define TRUTH logical(8)
#define DATATYPE MPI_LOGICAL8
#include "logical_kind.h"
#ifdef __GFORTRAN__
#define TRUTH logical(16)
#define DATATYPE MPI_LOGICAL16
#include "logical_kind.h"
#endif
  call finish()

contains
#include "kinds.h"
end program
