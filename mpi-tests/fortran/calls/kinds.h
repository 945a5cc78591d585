! Procedures for the programs that include integer_kind.h, real_kind.h and logical_kind.h.

  HANDLE(MPI_Datatype) function f90_integer(range)
    integer, intent(in) :: range
    call MPI_Type_create_f90_integer(range, f90_integer, ierr)
  end function

  HANDLE(MPI_Datatype) function f90_real(precision, range)
    integer, intent(in) :: precision, range
    call MPI_Type_create_f90_real(precision, range, f90_real, ierr)
  end function

  HANDLE(MPI_Datatype) function f90_complex(precision, range)
    integer, intent(in) :: precision, range
    call MPI_Type_create_f90_complex(precision, range, f90_complex, ierr)
  end function

  HANDLE(MPI_Datatype) function matching(class, bytes)
    integer, intent(in) :: class, bytes
    call MPI_Type_match_size(class, bytes, matching, ierr)
  end function

  ! The external32 form of -1.5: the sign, an exponent of 8, 11 or 15 bits, and one bit of the fraction.
  function minus_three_halves(bytes) result(form)
    integer, intent(in) :: bytes
    integer :: form(bytes)
    form = 0
    form(1) = int(z'bf')
    if (bytes == 4) form(2) = int(z'c0')
    if (bytes == 8) form(2) = int(z'f8')
    if (bytes == 16) form(2:3) = [int(z'ff'), int(z'80')]
  end function

  function unsigned(bytes)
    integer(int8), intent(in) :: bytes(:)
    integer :: unsigned(size(bytes))
    unsigned = iand(int(bytes), 255)
  end function
