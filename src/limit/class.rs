use super::{Cohort, Priority, RouteId};

/// The tiers that wait in line. Lower goes first.
pub(super) const RANKS: usize = 3;

pub(super) fn rank(tier: Priority) -> usize {
    match tier {
        Priority::Exempt | Priority::Critical => 0,
        Priority::Important => 1,
        Priority::Optional => 2,
    }
}

/// Whose share of slot time a request counts against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Caller {
    pub(crate) id: u64,
    /// The size of its share.
    pub(super) weight: f64,
}

impl Caller {
    /// The only one, where callers are not told apart.
    pub(crate) const ANYONE: Self = Self { id: 0, weight: 1.0 };
    /// All whose keys are not known yet.
    pub(crate) const STRANGERS: Self = Self { id: 1, weight: 1.0 };

    pub(crate) fn known(hash: u64, weight: f64) -> Self {
        Self { id: hash.max(Self::STRANGERS.id + 1), weight }
    }

    pub(crate) fn is_told_apart(self) -> bool {
        self.id != Self::ANYONE.id
    }
}

/// What a queue knows of a request. Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Class {
    pub(crate) tier: Priority,
    pub(crate) caller: Caller,
    pub(crate) route: RouteId,
    /// The layer that has numbered those two.
    pub(crate) layer: Option<usize>,
    /// Only where callers are trusted.
    pub(crate) cohort: Option<Cohort>,
    /// The slot time that it is expected to use. Without one, its route's is measured. Where callers are
    /// told apart, what has been measured for its caller comes first.
    pub(crate) cost: Option<f64>,
    /// How many slots it takes.
    pub(crate) size: usize,
    /// The time left until its deadline.
    pub(crate) deadline: Option<f64>,
    /// The longest that the user lets it wait.
    pub(crate) max_wait: f64,
    /// It is one of the limited number of streams on a connection.
    pub(crate) is_stream: bool,
}

impl From<Priority> for Class {
    fn from(tier: Priority) -> Self {
        Self {
            tier,
            caller: Caller::ANYONE,
            route: 0,
            layer: None,
            cohort: None,
            cost: None,
            size: 1,
            deadline: None,
            max_wait: f64::INFINITY,
            is_stream: false,
        }
    }
}

/// A request that asks a limit for admission. What costs something to find out is found when asked for.
pub(crate) trait Candidate {
    fn tier(&self) -> Priority;
    fn is_observed_only(&self) -> bool;
    fn now(&mut self) -> f64;
    fn route_id(&mut self) -> RouteId;
    fn class(&mut self) -> Class;
    /// It would have had to wait, were the layer not only observing.
    fn note_would_hold(&mut self);
}
