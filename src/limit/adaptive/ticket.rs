//! One request's stay under the adaptive limit.

use super::route::Route;
use super::{Asking, Outcome, Sample, Shared};
use crate::limit::{Claim, Rank};
use crate::request::RouteId;
use crate::util::{Local, clock};
use crate::{Decision, Priority};
use std::num::NonZeroU16;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

/// A request's claim on the limit. If it is dropped before its `end`, the request was abandoned.
///
/// It is part of every response future, so its fields are chosen to pack.
#[derive(Debug)]
pub(crate) struct Ticket {
    /// Set while it is admitted, and counted under the ceiling.
    pub(super) shared: Option<Local<Shared>>,
    pub(super) claim: Claim,
    began: f64,
    depth: u16,
    /// Which it is among those in flight on all quiet routes, if it is counted there too.
    nth_quiet: Option<NonZeroU16>,
    route: RouteId,
    /// The group that `claim` is on.
    group: u8,
    notice: Notice,
}

/// How much its route hears of a request.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Notice {
    None,
    Counted,
    Timed,
    /// Timed, but no alarm may be raised.
    Observed,
}

impl Default for Ticket {
    /// A constant is written straight to its place. The derived value is built aside and copied.
    #[inline]
    fn default() -> Self {
        const {
            let (claim, notice) = (Claim::None, Notice::None);
            Self { shared: None, claim, began: 0.0, depth: 0, nth_quiet: None, route: 0, group: 0, notice }
        }
    }
}

impl Ticket {
    /// Asks a group for a slot.
    #[inline(never)]
    pub(super) fn ask(
        &mut self,
        shared: &Shared,
        route: &Route,
        group: u8,
        tier: Priority,
        now: f64,
    ) -> Decision {
        let Some(place) = shared.control.place(group) else { return Decision::Admit };
        shared.control.nudge(now, place);
        self.group = group;
        self.claim.advance(&place.limiter, Rank::new(tier, route.ask()))
    }

    pub(crate) fn poll_slot(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.claim.poll_wait(cx)
    }

    /// Counts an admitted request on its route.
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        shared: &Shared,
        route: &Route,
        asking: Asking,
        now: impl FnOnce() -> f64,
    ) {
        (self.route, self.notice) = (asking.route, Notice::Counted);
        if route.arrive() || self.has_slot() {
            self.time(shared, route, asking.observing, now());
        }
    }

    #[inline]
    fn has_slot(&self) -> bool {
        matches!(self.claim, Claim::Held(_))
    }

    #[inline(never)]
    fn time(&mut self, shared: &Shared, route: &Route, observing: bool, now: f64) {
        self.notice = if observing { Notice::Observed } else { Notice::Timed };
        (self.began, self.depth) = (now, route.depth());
        if self.has_slot() {
            shared.control.place(self.group).map(|place| place.running.fetch_add(1, Relaxed));
        } else if route.is_quiet() && !observing {
            self.nth_quiet = Some(NonZeroU16::MIN.saturating_add(shared.control.quiet.arrive(now)));
        }
        self.watch(shared, route, now);
    }

    fn watch(&self, shared: &Shared, route: &Route, now: f64) {
        if (route.group().is_none() || self.notice == Notice::Observed)
            && let Some(alarm) = route.tick(now)
            && self.notice == Notice::Timed
        {
            shared.control.raise(now, self.route, route, alarm);
        }
    }

    /// The request is over. Only timed requests need their outcome worked out.
    #[inline(always)]
    pub(crate) fn end(&mut self, outcome: impl FnOnce() -> Outcome) {
        if let Some(shared) = self.shared.take()
            && self.notice != Notice::None
            && let Some(route) = shared.control.routes.get(self.route.into())
        {
            route.depart();
            if self.notice != Notice::Counted || route.group().is_some() {
                self.report(&shared, route, outcome());
            }
        }
    }

    #[cold]
    fn abandon(&mut self) {
        self.end(|| Outcome::Abandoned);
    }

    #[inline(never)]
    fn report(&self, shared: &Shared, route: &Route, outcome: Outcome) {
        let now = clock::now();
        let sample = Sample { latency: now - self.began, depth: self.depth, outcome };
        if let Some(nth) = self.nth_quiet {
            shared.control.quiet.end(now, Sample { depth: nth.get() - 1, ..sample });
        }
        let sample = Some(sample).filter(|_| self.notice != Notice::Counted);
        match (self.has_slot().then_some(self.group).or(route.group()), sample) {
            (Some(group), _) => shared.control.end(now, group, self.route, sample, self.has_slot()),
            (None, Some(sample)) => {
                route.sample(now, sample);
                self.watch(shared, route, now);
            }
            (None, None) => {}
        }
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if self.shared.is_some() {
            self.abandon();
        }
    }
}
