//! Gathers a layer's snapshot, and puts names to its routes and callers.

use super::switches::{DRAINING, FORCED, LAME_DUCK, OBSERVE, OFF};
use super::{Names, Observer, named};
use crate::law::RouteId;
use crate::types::{Resource, Saturation, Snapshot};
use crate::util::{Census, Stripes, clock};

impl Stripes<Observer> {
    /// A snapshot without what takes longer to gather.
    pub(super) fn readings(&self) -> Snapshot {
        self.gather(false)
    }

    fn gather(&self, is_detailed: bool) -> Snapshot {
        let flags = self.flags();
        let mut snapshot = Snapshot {
            layer: self.name(),
            enabled: !flags.any(OFF),
            observe_only: flags.any(OBSERVE),
            lame_duck: flags.any(LAME_DUCK),
            draining: flags.any(DRAINING),
            forced: flags.any(FORCED),
            is_detailed,
            ..Snapshot::default()
        };
        self.gate().report(&mut snapshot);
        snapshot.in_flight = snapshot.in_flight.max(self.count().saturating_sub(snapshot.queued));
        snapshot
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.gather(true);
        self.report_counts(clock::now(), &mut snapshot);
        snapshot.bottlenecks = named::snapshots();
        snapshot.saturated.extend(named::saturations());
        for saturation in &mut snapshot.saturated {
            if saturation.layer != Some(self.id()) {
                (saturation.routes, saturation.callers) = Default::default();
            }
            self.name_users(saturation, &self.callers);
        }
        for listening in self.listeners().into_iter().flatten() {
            if let Some(mut saturation) = listening.handshakes.limiter.saturation(Resource::Handshakes) {
                saturation.routes.clear();
                self.name_users(&mut saturation, &listening.peers);
                snapshot.saturated.push(saturation);
            }
        }
        snapshot.saturated.sort_by(|a, b| (b.lost + b.queued as f64).total_cmp(&(a.lost + a.queued as f64)));
        for change in &mut snapshot.limit_history {
            change.routes = change.route_ids.iter().map(|&id| self.routes.name(id).into()).collect();
            change.routes.sort();
        }
        for (id, mut route) in std::mem::take(&mut snapshot.by_route) {
            // Long names are cut, so two routes can have one.
            snapshot.routes.get(self.routes.name(id)).inspect(|namesake| route.counts.add(&namesake.counts));
            snapshot.routes.insert(self.routes.name(id).into(), route);
        }
        snapshot
    }

    fn name_users(&self, saturation: &mut Saturation, callers: &Names) {
        saturation.routes.iter_mut().for_each(|it| it.name = self.routes.name(it.id as RouteId).into());
        saturation.callers.iter_mut().for_each(|it| it.name = callers.get(it.id));
    }

    /// On one line, for a log.
    #[cfg(feature = "tracing")]
    pub(super) fn explanation(&self) -> String {
        self.snapshot().explain().lines().map(str::trim).collect::<Vec<_>>().join(" ")
    }
}
