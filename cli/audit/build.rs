//! Links the library so that it needs nothing else.

fn main() {
    // The loader would skip a library that lacks a symbol, and the program would run on the other MPI.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,defs");
}
