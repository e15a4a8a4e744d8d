//! Which route is the cause, when several are far too slow.
//!
//! Routes that hold a shared resource and those that wait for it are both slow. But the holders' requests *hang* while
//! the others' are answered. Where none ends, only the onset shows that:
//!
//! `hanging = overtaken + usual rate * time from its getting stuck to another route's last good answer`

use super::words::{list, time};
use super::{INNER_QUEUE, Route, UNUSUAL};
use crate::types::{Snapshot, Trouble};

/// A route is blamed if it has this many times as many requests hanging as the next, and this many more.
const CLEAR_LEAD: f64 = 2.0;
const LEAST_LEAD: f64 = 0.5;
/// A route that has been stuck for this many times the latency of its last answers has stopped answering.
const SILENT: u32 = 5;
/// The onset is seen less exactly.
const CHANCE: f64 = 1.5;

impl Snapshot {
    /// A route's requests a second, admitted or not.
    fn demand(&self, (name, route): Route<'_>) -> f64 {
        let queued = self.saturated.iter().flat_map(|it| &it.routes).filter(|it| it.name == *name);
        queued.map(|it| it.asked).fold(route.admitted_rate + route.refused_rate, f64::max)
    }

    /// Whether routes are asked for far more work than usual. That explains their being slow.
    fn is_surge(&self) -> bool {
        let work = |rate: &dyn Fn(Route<'_>) -> f64| {
            self.routes
                .iter()
                .map(|it| rate(it) * it.1.base_latency.unwrap_or_default().as_secs_f64())
                .sum::<f64>()
        };
        work(&|it| self.demand(it)) > UNUSUAL * work(&|it| it.1.usual_rate)
    }

    /// The routes that are far too slow, each with its number of hanging requests, the greatest first.
    fn troubled(&self, is_surge: bool) -> Vec<(f64, Route<'_>)> {
        let is_troubled =
            |(_, route): &Route<'_>| route.trouble.is_some() && !(is_surge && route.latency.is_some());
        let troubled = || self.routes.iter().filter(is_troubled);
        let mut good_answers: Vec<_> =
            troubled().filter_map(|(name, it)| Some((it.untroubled_ago?, name, it.base_latency))).collect();
        good_answers.sort();
        let hanging = |(name, route): Route<'_>| match route.trouble? {
            Trouble::Slow { hanging } => Some(hanging.max(route.overtaken - CHANCE)),
            Trouble::Hung => {
                // A far slower route would not have felt the queue that this one was stuck in.
                let felt = route.base_latency.map(|base| base + INNER_QUEUE);
                let others = good_answers.iter().find(|it| it.1 != name && it.2 <= felt);
                let lead =
                    others.zip(route.stuck_for).map(|(other, stuck_for)| stuck_for.saturating_sub(other.0));
                Some(
                    (route.overtaken + route.usual_rate * lead.unwrap_or_default().as_secs_f64() - CHANCE)
                        .max(0.0),
                )
            }
        };
        let mut troubled: Vec<_> = troubled().filter_map(|route| Some((hanging(route)?, route))).collect();
        troubled.sort_by(|a, b| b.0.total_cmp(&a.0));
        troubled
    }

    pub(super) fn explain_stall(&self) -> Vec<String> {
        let is_surge = self.is_surge();
        let troubled = self.troubled(is_surge);
        let Some((&(most, (name, first)), rest)) = troubled.split_first() else { return Vec::new() };
        let describe = |routes: &[(f64, Route<'_>)]| list(routes.iter().map(|it| describe(it.1)), "; ");
        let state = first.stuck_for.map_or("Slow".into(), |since| format!("Stuck for {}", time(since)));
        let demand = if is_surge { "" } else { " Traffic is no higher than usual." };
        if rest.first().is_some_and(|next| most <= CLEAR_LEAD * next.0 + LEAST_LEAD) {
            return vec![format!(
                "{state}, several routes alike, so probably on a dependency that they share: {}.{demand}",
                describe(&troubled)
            )];
        }
        let cause = describe(&troubled[..1]);
        let mut lines =
            vec![format!("{state}: {cause}.{demand} It may be waiting for a lock or a slow dependency.")];
        if !rest.is_empty() {
            lines.push(format!(
                "  Slow too, but probably only waiting for something that {name} holds: {}.",
                describe(rest)
            ));
        }
        lines
    }
}

fn describe((name, route): Route<'_>) -> String {
    let now = route
        .latency
        .filter(|&latency| route.stuck_for.is_none_or(|stuck| stuck < latency * SILENT))
        .map_or("gets no answers".into(), |it| format!("takes {}", time(it)));
    let usual = time(route.base_latency.unwrap_or_default());
    format!("{name} {now} (usually {usual}), with {} in flight", route.in_flight)
}
