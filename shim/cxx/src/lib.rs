//! `libmpicxx.so.12`, which MPICH's and Intel's wrappers link into every C++ program.
//!
//! A program that uses only the C calls imports nothing from it, but does not start without it.
