//! Every choice that depends on the processor. This is the only file that asks who made it.
//!
//! A tuning changes speed and never a result, so any of them runs on any processor, and the ranks of a job may differ.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

/// The loop that copies to and from shared memory. One that the processor cannot run is `memcpy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyLoop {
    /// The C library's.
    Memcpy,
    /// `memcpy`, except that a copy to lines that another core has read prefetches them.
    Prefetching,
    /// Vector moves from two places at once, which keeps more cache misses in flight than `memcpy` does.
    Interleaved,
    /// One `rep movsb`.
    RepMovsb,
    /// Stores that go straight to memory, without reading the lines that they replace.
    NonTemporal,
}

/// How to use shared memory on one family of processors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    /// Its name in `HALYARD_TUNING`.
    pub name: &'static str,
    /// The loop for long copies.
    pub copy_loop: CopyLoop,
    /// CMA tends to beat two copies even on small pages. Only collectives go by this, since their ranks must choose alike.
    pub prefers_cma: bool,
    /// Payloads of a few pages go through bounce buffers, unless their place in the ring has been prefetched.
    pub bounce_buffers: bool,
    /// So do the chunks of large messages that two ranks exchange.
    pub bounce_large: bool,
    /// A payload up to this long starts a page of its ring, where the reader's hardware prefetch stops.
    pub page_aligned_up_to: usize,
    /// A waiting rank prefetches the part of each ring that it will write next.
    pub prefetch: bool,
    /// A small job uses rings larger than a core's cache, so a line has left its reader when it is written again.
    pub large_rings: bool,
    /// A writer uses non-temporal stores while they are faster. See [`CopyPolicy`](crate::copy::CopyPolicy).
    pub non_temporal: bool,
}

static CURRENT: OnceLock<Tuning> = OnceLock::new();

impl Tuning {
    /// For processors that Halyard has not been timed on.
    pub const GENERIC: Self = Self {
        name: "generic",
        copy_loop: CopyLoop::Memcpy,
        prefers_cma: false,
        bounce_buffers: true,
        bounce_large: true,
        page_aligned_up_to: 64 << 10,
        prefetch: false,
        large_rings: false,
        non_temporal: false,
    };

    /// Lines move slowly between the cores of Intel's servers, so saving a copy is worth pinning its pages.
    pub const INTEL: Self = Self {
        name: "intel",
        copy_loop: CopyLoop::Prefetching,
        prefers_cma: true,
        bounce_large: false,
        page_aligned_up_to: 2 << 10,
        prefetch: true,
        ..Self::GENERIC
    };

    /// AMD's up to Zen 4, where most of a copy's cost is taking the destination's lines from their last reader.
    pub const ZEN: Self = Self {
        name: "zen",
        copy_loop: CopyLoop::Interleaved,
        large_rings: true,
        non_temporal: true,
        ..Self::GENERIC
    };

    /// From Zen 5 on, `rep movsb` overwrites such lines cheaply.
    pub const ZEN_5: Self =
        Self { name: "zen5", copy_loop: CopyLoop::RepMovsb, bounce_large: false, ..Self::GENERIC };

    /// Every tuning.
    pub const ALL: [Self; 4] = [Self::GENERIC, Self::INTEL, Self::ZEN, Self::ZEN_5];

    /// The tuning of this process: the one that was [installed](Self::install), or else its processor's.
    #[inline]
    pub fn current() -> Self {
        *CURRENT.get_or_init(Self::for_this_processor)
    }

    /// Makes the user's choice, if there is one, the current tuning. It has no effect once a tuning is in use.
    pub fn install(chosen: Option<Self>) {
        CURRENT.get_or_init(|| chosen.unwrap_or_else(Self::for_this_processor));
    }

    /// The same for ranks that share cores. A peer's lines are then as often in this core's cache as in another's.
    #[must_use]
    pub fn oversubscribed(self) -> Self {
        Self { bounce_buffers: false, page_aligned_up_to: 0, prefetch: false, large_rings: false, ..self }
    }

    #[cfg(target_arch = "x86_64")]
    #[allow(unused_unsafe, reason = "older compilers call `__cpuid` unsafe")]
    fn for_this_processor() -> Self {
        const ZEN_5_FAMILY: u32 = 0x1a;
        // SAFETY: every x86-64 processor has this instruction and these leaves.
        let [maker, model] = [0, 1].map(|leaf| unsafe { std::arch::x86_64::__cpuid(leaf) });
        let family = (model.eax >> 8 & 0xf) + (model.eax >> 20 & 0xff);
        // The first four letters of "GenuineIntel", "AuthenticAMD" and "HygonGenuine".
        match &maker.ebx.to_le_bytes() {
            b"Genu" => Self::INTEL,
            b"Auth" if family >= ZEN_5_FAMILY => Self::ZEN_5,
            b"Auth" | b"Hygo" => Self::ZEN,
            _ => Self::GENERIC,
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn for_this_processor() -> Self {
        Self::GENERIC
    }
}

/// The bytes in one core's own cache.
pub fn core_cache() -> usize {
    static LEN: LazyLock<usize> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        #[allow(unused_unsafe, reason = "older compilers call `__cpuid` unsafe")]
        // SAFETY: every x86-64 processor has this instruction and this leaf.
        if let kibibytes @ 1.. = unsafe { std::arch::x86_64::__cpuid(0x8000_0006) }.ecx >> 16 {
            return (kibibytes as usize) << 10;
        }
        1 << 20
    });
    *LEN
}

/// The name, and then a line for each choice.
impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pick = |is_set: bool, set, unset| if is_set { set } else { unset };
        let copy_loop = match self.copy_loop {
            CopyLoop::Memcpy => "memcpy",
            CopyLoop::Prefetching => "memcpy, prefetching a destination that another core has read",
            CopyLoop::Interleaved => "interleaved vector moves",
            CopyLoop::RepMovsb => "rep movsb",
            CopyLoop::NonTemporal => "non-temporal stores",
        };
        let choices = [
            ("copy loop", copy_loop),
            ("collectives", pick(self.prefers_cma, "prefer one copy", "prefer a segment")),
            ("bounce buffers", pick(self.bounce_large, "used", "used, except in large exchanges")),
            ("page alignment", &format!("for payloads up to {} KiB", self.page_aligned_up_to >> 10)),
            (
                "prefetch",
                pick(self.prefetch, "of the next send's lines, while waiting", "none while waiting"),
            ),
            ("rings", pick(self.large_rings, "larger than a core's cache in a small job", "the usual size")),
            ("stores", pick(self.non_temporal, "non-temporal while that is faster", "cached")),
        ];
        f.write_str(self.name)?;
        choices.iter().try_for_each(|(what, choice)| write!(f, "\n    {what:<18}{choice}"))
    }
}
