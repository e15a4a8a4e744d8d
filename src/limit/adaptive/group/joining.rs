//! Which routes belong in a group, and what they bring to its limit. Times are in seconds.

use super::Group;
use crate::limit::adaptive::members::Member;
use crate::limit::adaptive::watch::Alarm;
use crate::limit::adaptive::{RouteId, on_target, room_for, slack};

/// A route with less than this share of the group's delay waits for something else. The first
/// is for the onset, when delays are changing fast.
const ALIKE: (f64, f64) = (0.08, 0.3);
/// The first limit, as the least and the most share of the backlog. It must be low enough to make
/// an experiment, and while the service may be healthy, high enough to do it little harm.
const FIRST_LIMIT: (f64, f64) = (0.25, 0.5);
/// The most share when callers are already giving up.
const DROWNING_LIMIT: f64 = 0.05;

impl Group {
    /// Whether a slow route may be behind this group's bottleneck. It would not be slow there if
    /// the limit were doing its job, and it would be about as late as the others.
    pub(crate) fn suits(&self, now: f64, alarm: &Alarm) -> bool {
        if alarm.parted_from.is_some() {
            return alarm.parted_from == self.parent;
        }
        // In a hang nothing ends to show how late the group is.
        let silence = now - self.ended_at;
        let share = if self.young && alarm.strong { ALIKE.0 } else { ALIKE.1 };
        let latency = self.latency.max(silence);
        let born_into_it = !alarm.sure && self.troubled_since.is_some_and(|since| alarm.born > since);
        let alike = match alarm.base {
            Some(_) if born_into_it => {
                alarm.latency - self.usual > ALIKE.1 * (latency - self.usual) && alarm.latency < 4.0 * latency
            }
            Some(base) => alarm.slow && alarm.latency - base > share * (latency - self.usual),
            None => self.young && silence < 2.0 * self.latency || alarm.drowning,
        };
        alike && self.law.is_unsettled(self.latency, self.usual)
    }

    pub(crate) fn join(&mut self, now: f64, route: RouteId, alarm: &Alarm) {
        // A base that is still new may have been learnt in this very queue.
        let base =
            alarm.base.map_or(self.usual, |base| if alarm.sure { base } else { base.min(2.0 * self.usual) });
        self.members.routes.insert(route, Member::new(base, alarm.sure));
        let in_flight = alarm.in_flight as f64;
        self.drain.add(now, alarm.in_flight as usize);
        if 4 * self.drain.strays > self.law.limit() {
            self.round = None;
            if !self.young && alarm.in_flight >= 8 {
                self.law.start_over();
            }
        }
        if alarm.drowning {
            self.law.recover(true);
        }
        let fits = (alarm.throughput * on_target(base)).max(room_for(alarm.usual_throughput, base));
        let (least, most) = match (alarm.drowning, self.trusting) {
            (true, _) => (0.0, DROWNING_LIMIT),
            (_, true) => FIRST_LIMIT,
            _ => (0.0, FIRST_LIMIT.1),
        };
        let share = match alarm.parted_from {
            Some(_) => fits,
            None if self.young => fits.clamp(least * in_flight, most * in_flight),
            None => 0.0,
        };
        self.law.widen(share, alarm.usual_throughput, in_flight);
    }

    /// Takes over another group's routes, if it has about the same delay as this one.
    ///
    /// Two groups on one bottleneck would each take the other's queue for slower work, and raise
    /// their bases in turn for ever.
    pub(crate) fn absorb(&mut self, other: &mut Self) -> Vec<RouteId> {
        let [ours, theirs] = [&*self, &*other].map(|group| group.latency - group.usual);
        let stale = other.ended_at - self.ended_at > self.unused_after();
        if stale
            || other.members.routes.is_empty()
            || ours < slack(self.usual)
            || !(0.5..2.0).contains(&(ours / theirs))
        {
            return Vec::new();
        }
        let routes = other.members.routes.keys().copied().collect();
        self.members.routes.append(&mut other.members.routes);
        self.law.start_over();
        (self.round, self.keep_together) = (None, 64);
        routes
    }
}
