//! The latest changes of the adaptive limits.

use super::route::BODIES;
use crate::law::{Finding, RouteId};
use crate::types::{LimitCause, LimitChange, Snapshot};
use crate::util::clock;
use std::collections::VecDeque;

const MOST_CHANGES: usize = 64;
const MOST_ROUTES: usize = 10;

#[derive(Debug, Default)]
pub(super) struct History {
    /// With their times, the oldest first.
    changes: VecDeque<(f64, LimitChange)>,
    counts: [u64; LimitCause::ALL.len()],
}

impl History {
    pub(super) fn add(
        &mut self,
        now: f64,
        limit: Option<usize>,
        cause: LimitCause,
        routes: impl Iterator<Item = RouteId>,
    ) {
        self.counts[cause as usize] += 1;
        // Routes are released one by one, and often all at once.
        let is_same =
            |(at, last): &&mut (f64, LimitChange)| (*at, last.limit, last.cause) == (now, None, cause);
        if self.changes.back_mut().filter(is_same).is_none() {
            if self.changes.len() == MOST_CHANGES {
                self.changes.pop_front();
            }
            let (ago, routes, route_ids) = Default::default();
            self.changes.push_back((now, LimitChange { ago, limit, cause, routes, route_ids }));
        }
        if let Some((_, LimitChange { route_ids, .. })) = self.changes.back_mut() {
            route_ids.extend(routes.map(|id| id % BODIES).take(MOST_ROUTES - route_ids.len()));
        }
    }

    pub(super) fn report(&self, now: f64, snapshot: &mut Snapshot) {
        let dated = |(at, change): &(f64, LimitChange)| LimitChange {
            ago: clock::duration(now - at),
            ..change.clone()
        };
        snapshot.limit_history = self.changes.iter().map(dated).collect();
        // Counts of 0 are given too, so that a rate shows the first change.
        let count = |cause: LimitCause| (cause.as_str(), self.counts[cause as usize]);
        snapshot.limit_changes = LimitCause::ALL.map(count).into();
    }
}

impl From<Finding> for LimitCause {
    fn from(finding: Finding) -> Self {
        match finding {
            Finding::Overtaken | Finding::NoQueue => Self::NoQueue,
            Finding::NoAnswer => Self::NoAnswer,
            Finding::Delegated => Self::Delegated,
            Finding::Level { .. } => Self::KeptUp,
        }
    }
}
