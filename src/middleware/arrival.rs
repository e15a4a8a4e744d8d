use super::core::Common;
use crate::http::{Arrived, Deadline, Head, Routed};
use crate::law::RouteId;
use crate::limit::{Candidate, Class};
use crate::observe::Observer;
use crate::types::{Cohort, Priority};
use crate::util::{Stripes, clock};

/// A request at a [`Gate`](crate::Gate).
pub struct Arrival<'a> {
    pub(super) head: Head<'a>,
    /// Says whether some of its body may be yet to come.
    pub(crate) is_uploading: &'a dyn Fn() -> bool,
    pub(super) tier: Priority,
    pub(super) cohort: Option<Cohort>,
    pub(super) observing: bool,
    pub(crate) has_waited: bool,
    pub(super) observer: &'a Stripes<Observer>,
    pub(super) common: &'a Common,
    /// These two are worked out when first needed, and only once for all the gates of a layer.
    pub(super) routed: Option<Routed>,
    pub(super) now: Option<f64>,
    /// The longest that the user lets it wait, in seconds.
    pub(crate) max_wait: f64,
    /// A deadline that this layer has found, and that is not yet in the extensions.
    pub(crate) deadline: Option<Deadline>,
    /// A gate that only observes would have kept it waiting.
    pub(crate) would_hold: bool,
}

impl std::fmt::Debug for Arrival<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Arrival").field("head", &self.head).field("tier", &self.tier).finish_non_exhaustive()
    }
}

impl<'a> Arrival<'a> {
    /// The request's head.
    pub fn head(&self) -> &Head<'a> {
        &self.head
    }

    /// Its tier, which is never `Exempt`.
    pub fn tier(&self) -> Priority {
        self.tier
    }

    /// Whether the layer only observes. A refusal is then counted but not made, and nothing waits.
    pub fn is_observed_only(&self) -> bool {
        self.observing
    }

    /// Whether this layer has already kept the request waiting.
    pub fn has_waited(&self) -> bool {
        self.has_waited
    }

    #[inline(always)]
    pub(crate) fn route(&mut self) -> Routed {
        match self.routed {
            Some(routed) => routed,
            None => {
                *self.routed.insert(self.observer.routes.route(&self.head, self.common.route_key.as_deref()))
            }
        }
    }

    pub(crate) fn observer(&self) -> &'a Stripes<Observer> {
        self.observer
    }
}

impl Candidate for Arrival<'_> {
    fn tier(&self) -> Priority {
        self.tier
    }

    fn is_observed_only(&self) -> bool {
        self.observing
    }

    #[inline]
    fn now(&mut self) -> f64 {
        *self.now.get_or_insert_with(clock::now)
    }

    #[inline(always)]
    fn route_id(&mut self) -> RouteId {
        self.route().id
    }

    fn class(&mut self) -> Class {
        let deadline = self.deadline.or_else(|| self.head.extensions.get().copied());
        let waited = self.head.extensions.get::<Arrived>().map_or(0.0, Arrived::seconds_ago);
        Class {
            caller: self.common.caller(&self.head),
            route: self.route().id,
            layer: Some(self.observer.id()),
            cohort: self.cohort,
            deadline: deadline.and_then(|deadline| deadline.seconds_left()),
            max_wait: self.max_wait - waited,
            is_stream: !self.head.is_http1(),
            ..self.tier.into()
        }
    }

    fn note_would_hold(&mut self) {
        self.would_hold = true;
    }
}
