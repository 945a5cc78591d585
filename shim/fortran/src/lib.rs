//! Fortran in, C out.
