//! `libmpicxx.so.12`, which MPICH's and Intel's wrappers link into every C++ program.
//!
//! Such a program does not start without the library, but imports from it only if it uses the `MPI::`
//! classes, which MPI 3.0 removed. None of the packages of Debian and conda-forge that were read does,
//! so nothing is exported, and the loader refuses a program that needs a class by the symbol's name.
