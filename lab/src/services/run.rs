//! A finished run, and the figures that `Outcome` lacks. "The bottom" is the first backend.

use super::{caller::THROTTLED, ledger::Entry};
use crate::score::{Fate, Outcome, Record};
use std::sync::Arc;

/// Trouble lasts until every later slice of this length has this share of its tasks served on time.
const SLICE: f64 = 0.25;
const WELL: f64 = 0.9;

#[derive(Clone, Debug)]
pub struct Run {
    /// A record for each task, with the fate of its last attempt.
    pub tasks: Outcome,
    pub(super) bottom: Vec<Entry>,
}

impl Run {
    /// The same run, scored from so many seconds later.
    pub fn skipping(&self, seconds: f64) -> Self {
        let mut run = self.clone();
        Arc::make_mut(&mut run.tasks.workload).scored.start += seconds;
        run
    }

    /// Sums over the tasks that were due in the scored time.
    fn sum(&self, figure: impl Fn(&Record, &Entry) -> f64) -> f64 {
        let all = self.tasks.records.iter().zip(&self.bottom);
        let scored = all.filter(|(record, _)| self.tasks.workload.scored.contains(&record.request.due));
        scored.map(|(record, entry)| figure(record, entry)).sum()
    }

    /// The calls that reached the bottom.
    pub fn received(&self) -> f64 {
        self.sum(|_, entry| entry.received.into())
    }

    /// The share of the bottom's work that went to tasks that finished.
    pub fn useful_work(&self) -> f64 {
        let useful = self.sum(|record, entry| if record.is_served() { entry.work } else { 0.0 });
        useful / self.sum(|_, entry| entry.work)
    }

    /// How long after the scored time the driver's own layer last throttled a call.
    pub fn throttled_for(&self) -> f64 {
        let throttled = self.tasks.records.iter().filter(|record| record.fate == Fate::Refused(THROTTLED));
        throttled.map(|record| record.ended - self.tasks.workload.scored.end).fold(0.0, f64::max)
    }

    /// How long after the scored time the trouble was over. It is infinite if the run ended first.
    pub fn troubled_for(&self) -> f64 {
        let slices = self.tasks.series(SLICE);
        match slices.iter().rposition(|(_, slice)| slice.requests() > 0 && slice.on_time() < WELL) {
            Some(last) if last + 1 == slices.len() => f64::INFINITY,
            Some(last) => (slices[last].0 + SLICE - self.tasks.workload.scored.end).max(0.0),
            None => 0.0,
        }
    }
}
