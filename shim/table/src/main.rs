//! Prints `docs/calls.md`.

fn main() {
    print!("{}", halyard_table::manual());
}
