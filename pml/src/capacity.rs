//! When a table gives back the memory that a burst of messages made it take.

/// Whether a table with room for `capacity` entries, of which `len` are used, is worth shrinking.
pub fn is_oversized(len: usize, capacity: usize) -> bool {
    capacity > 4096 && len < capacity / 4
}
