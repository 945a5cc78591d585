//! What a message is addressed with, and what a receive asks for.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Declares an integer that travels in headers.
macro_rules! wire_id {
    ($(#[$doc:meta])* $name:ident($integer:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(transparent)]
        pub struct $name(pub $integer);
    };
}

wire_id! {
    /// A sender's number within a context.
    Rank(u32)
}

wire_id! {
    /// A message's tag. `i32::MIN` is reserved.
    Tag(i32)
}

wire_id! {
    /// Separates traffic: messages match only receives of the same context.
    ContextId(u64)
}

impl Tag {
    /// Marks a message that has no tag.
    pub const NONE: Self = Self(-1);
}

/// What a message is matched by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Envelope {
    /// The context.
    pub context: ContextId,
    /// The sender's rank in that context.
    pub source: Rank,
    /// The tag.
    pub tag: Tag,
}

const ANY_SOURCE: Rank = Rank(u32::MAX);
const ANY_TAG: Tag = Tag(i32::MIN);

/// The envelopes that a receive or probe accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub(crate) Envelope);

impl Pattern {
    /// How many kinds there are: exact, any source, any tag, and both.
    pub(crate) const KINDS: usize = 4;

    /// Accepts one envelope.
    #[inline]
    pub fn exact(envelope: Envelope) -> Self {
        Self(envelope)
    }

    /// Accepts any source or tag where `None` is given.
    #[inline]
    pub fn new(context: ContextId, source: Option<Rank>, tag: Option<Tag>) -> Self {
        Self(Envelope { context, source: source.unwrap_or(ANY_SOURCE), tag: tag.unwrap_or(ANY_TAG) })
    }

    /// The context.
    pub fn context(self) -> ContextId {
        self.0.context
    }

    /// The source, or `None` for any.
    #[inline]
    pub fn source(self) -> Option<Rank> {
        (self.0.source != ANY_SOURCE).then_some(self.0.source)
    }

    /// The tag, or `None` for any.
    #[inline]
    pub fn tag(self) -> Option<Tag> {
        (self.0.tag != ANY_TAG).then_some(self.0.tag)
    }

    /// Whether a message with `envelope` matches.
    #[inline]
    pub fn accepts(self, envelope: Envelope) -> bool {
        self.0 == envelope
            || (self.0.context == envelope.context
                && self.source().is_none_or(|source| source == envelope.source)
                && self.tag().is_none_or(|tag| tag == envelope.tag))
    }

    pub(crate) fn kind(self) -> usize {
        usize::from(self.source().is_none()) | usize::from(self.tag().is_none()) << 1
    }

    /// The one pattern of `kind` that accepts `envelope`.
    pub(crate) fn of_kind(kind: usize, envelope: Envelope) -> Self {
        let Envelope { context, source, tag } = envelope;
        Self::new(context, (kind & 1 == 0).then_some(source), (kind & 2 == 0).then_some(tag))
    }
}
