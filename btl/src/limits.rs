//! What a module can do, as plain data. The PML picks its protocols from this.

bitflags::bitflags! {
    /// The optional abilities of a module.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Capabilities: u32 {
        /// [`put`](crate::Btl::put) works.
        const PUT = 1;
        /// [`get`](crate::Btl::get) works.
        const GET = 1 << 1;
        /// [`atomic`](crate::Btl::atomic) works.
        const ATOMIC = 1 << 2;
        /// Those atomics are also atomic against the target processor's own.
        const COHERENT_ATOMIC = 1 << 3;
        /// Memory must be registered before a put, get or atomic names it.
        const NEEDS_REGISTRATION = 1 << 4;
    }
}

impl Capabilities {
    /// The module's peers can map each other's memory. [`all`](Self::all) leaves this out, since it says where the
    /// peers are and not what the module does.
    pub const SHARED_MEMORY: Self = Self::from_bits_retain(1 << 5);
}

/// A module's sizes in bytes, and its abilities. They do not change once it is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Header and payload up to this size travel inside the transport's descriptor.
    pub max_inline: usize,
    /// The largest payload of one send. At least 1 KiB.
    pub max_send: usize,
    /// The largest message worth sending before its receive is known. At least 8 KiB.
    pub max_eager: usize,
    /// The largest single put or get.
    pub max_rdma: usize,
    /// The optional abilities.
    pub capabilities: Capabilities,
}
