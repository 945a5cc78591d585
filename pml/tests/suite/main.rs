//! The PML through its public interface, with several ranks in one thread, over `sim` and `shm`.

mod cancel;
mod failure;
mod growth;
mod job;
mod memory;
mod multi_receive;
mod one_sided;
mod pressure;
mod probe;
mod protocols;
mod random;
mod registration;
