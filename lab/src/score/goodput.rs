//! The one definition of goodput.

use super::{Outcome, Record};

/// Demand and capacity are compared over this many slices of the scored time.
const SLICES: usize = 6;

impl Outcome {
    /// Work done on time while scored, as a share of the most that could have been.
    ///
    /// It is taken for each resource and weighted by that resource's perfect number of requests, so
    /// that preferring cheap requests gains nothing. Requests with no cost are left out.
    pub fn goodput(&self) -> f64 {
        let (mut good, mut perfect) = (0.0, 0.0);
        let scored = self.scored();
        for resource in 0..self.workload.resources.len() {
            let ours =
                scored.only(|record| self.stream(record).resource == resource && record.request.cost > 0.0);
            let (done, possible) = ours.work(resource);
            good += done.min(possible);
            perfect += possible;
        }
        good / perfect
    }

    /// In requests of the mean cost.
    fn work(&self, resource: usize) -> (f64, f64) {
        let (resource, scored) = (&self.workload.resources[resource], &self.workload.scored);
        let length = (scored.end - scored.start) / SLICES as f64;
        let (mut done, mut possible) = (0.0, 0.0);
        for from in (0..SLICES).map(|slice| scored.start + slice as f64 * length) {
            let slice = self.during(from..from + length);
            let sum = |keep: &dyn Fn(&Record) -> bool| {
                slice
                    .records
                    .iter()
                    .filter(|record| keep(record))
                    .map(|record| record.request.cost)
                    .sum::<f64>()
            };
            let capacity = resource.capacity(from + length / 2.0) * length;
            // A closed loop would ask for all that there is.
            let closed = capacity.is_finite() && slice.count(|record| self.stream(record).is_closed()) > 0;
            let offered = if closed { capacity } else { sum(&|record| record.request.attempt == 0) };
            if slice.requests() > 0 {
                let mean = sum(&|_| true) / slice.requests() as f64;
                done += sum(&|record| self.is_on_time(record)) / mean;
                possible += offered.min(capacity) / mean;
            }
        }
        (done, possible)
    }
}
