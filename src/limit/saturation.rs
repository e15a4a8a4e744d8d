//! Describes a queue that is not keeping up. Routes and callers are numbers here, and the layer names them.

use super::Limiter;
use super::usage::{Origin, Sums};
use crate::types::{Resource, Saturation, User};
use crate::util::clock;

/// A shorter wait, in seconds, with nothing lost, is no saturation.
const NOTICEABLE: f64 = 0.05;
/// So many routes are listed, and as many callers.
const MOST_USERS: usize = 10;

impl Limiter {
    /// Gives nothing while the queue keeps up.
    pub(crate) fn saturation(&self, resource: Resource) -> Option<Saturation> {
        let now = clock::now();
        let (totals, queued, wait, origin) =
            self.0.read(|it| (it.totals(now), it.len(), it.longest_wait(now), it.origin));
        let [asked, served, lost, asked_time, served_time] = totals.all;
        if totals.span == 0.0 || lost == 0.0 && wait < NOTICEABLE {
            return None;
        }
        // Until a cost is known, every request counts alike.
        let weigh = |[asked, served, _, asked_for, had]: Sums| {
            if asked_time > 0.0 { (asked_for, had) } else { (asked, served) }
        };
        let (demand, capacity) = weigh(totals.all);
        let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        let user = |(id, sums): (u64, Sums)| User {
            id,
            name: String::new(),
            share_of_demand: share(weigh(sums).0, demand),
            share_of_use: share(weigh(sums).1, capacity),
            asked: sums[0] / totals.span,
            served: sums[1] / totals.span,
            lost: sums[2] / totals.span,
            cost: clock::duration(share(sums[3], sums[0])),
        };
        let largest = |mut users: Vec<User>| {
            users.sort_by(|a, b| b.share_of_demand.total_cmp(&a.share_of_demand));
            users.truncate(MOST_USERS);
            users
        };
        Some(Saturation {
            resource,
            layer: if let Origin::One(layer) = origin { Some(layer) } else { None },
            queued,
            queue_wait: clock::duration(wait),
            asked: asked / totals.span,
            served: served / totals.span,
            lost: lost / totals.span,
            load: (served_time > 0.0 || asked_time == 0.0 && served > 0.0).then(|| demand / capacity),
            routes: largest(totals.routes.iter().map(|(&id, &sums)| user((id.into(), sums))).collect()),
            callers: largest(totals.callers.iter().map(|(&id, &sums)| user((id, sums))).collect()),
        })
    }
}
