/// How much a request matters. Lower tiers are refused first.
///
/// [`PriorityLayer`](crate::PriorityLayer) puts it in the request's extensions, where your own
/// middleware may put it too. A request without one is `Important`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Nice to have, and the first to go.
    Optional,
    /// Ordinary traffic.
    #[default]
    Important,
    /// Under load, refused only by a fixed limit or a deadline, or when it alone is too much.
    Critical,
    /// A probe: never refused, never counted, and holds no slot.
    Exempt,
}

impl Priority {
    /// The tiers that are counted, in the order of their discriminants.
    pub(crate) const TIERS: [Self; 3] = [Self::Optional, Self::Important, Self::Critical];

    /// The name used in labels and in a trusted header.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Optional => "optional",
            Self::Important => "important",
            Self::Critical => "critical",
            Self::Exempt => "exempt",
        }
    }
}
