//! A finished run, the ways to slice it, and its plain figures.

use super::{Fate, Record};
use crate::workload::{Stream, Workload};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// The client's timer ticks once a millisecond, so some lag is normal. This much is not.
pub const TOO_MUCH_LAG: f64 = 0.01;

/// The requests of a run, or a part of them. A request belongs to the time when it was due.
/// Shares are from 0 to 1, and a quantile of no requests is NaN.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub workload: Arc<Workload>,
    pub records: Vec<Record>,
    /// On sockets, the headers of the run's first 503, one to a line.
    pub first_refusal: Option<Arc<str>>,
}

impl Outcome {
    pub fn new(workload: &Workload, records: Vec<Record>) -> Self {
        Self { workload: workload.clone().into(), records, first_refusal: None }
    }

    pub(super) fn stream(&self, record: &Record) -> &Stream {
        &self.workload.streams[record.request.stream]
    }

    pub(super) fn only(&self, keep: impl Fn(&Record) -> bool) -> Self {
        let records = self.records.iter().copied().filter(keep).collect();
        Self { workload: self.workload.clone(), records, first_refusal: self.first_refusal.clone() }
    }

    pub fn during(&self, time: Range<f64>) -> Self {
        self.only(|record| time.contains(&record.request.due))
    }

    pub fn route(&self, route: usize) -> Self {
        self.only(|record| self.stream(record).route == route)
    }

    /// One of the workload's classes, whether or not its streams are scored.
    pub fn class(&self, class: &str) -> Self {
        let streams = self.workload.streams.iter();
        let wanted: Vec<_> = streams.map(|stream| self.workload.class(stream) == class).collect();
        self.only(|record| wanted[record.request.stream])
    }

    /// That, in the scored time.
    pub fn scored_class(&self, class: &str) -> Self {
        self.class(class).during(self.workload.scored.clone())
    }

    /// The share of those that was served, if there were any.
    pub fn served_of(&self, class: &str) -> Option<f64> {
        Some(self.scored_class(class)).filter(|class| class.requests() > 0).map(|class| class.served())
    }

    /// The scored streams, for the whole run.
    pub fn scored_streams(&self) -> Self {
        self.only(|record| self.stream(record).scored)
    }

    /// The scored streams in the scored time.
    pub fn scored(&self) -> Self {
        self.during(self.workload.scored.clone()).scored_streams()
    }

    /// Each whole `step` of the run, with the time when it began.
    pub fn series(&self, step: f64) -> Vec<(f64, Self)> {
        let starts = (0..(self.workload.end() / step + 1e-9) as u32).map(|index| f64::from(index) * step);
        starts.map(|start| (start, self.during(start..start + step))).collect()
    }

    pub fn requests(&self) -> usize {
        self.records.len()
    }

    pub fn count(&self, test: impl Fn(&Record) -> bool) -> usize {
        self.records.iter().filter(|record| test(record)).count()
    }

    pub fn count_of(&self, fate: Fate) -> usize {
        self.count(|record| record.fate == fate)
    }

    pub fn count_on_time(&self) -> usize {
        self.count(|record| self.is_on_time(record))
    }

    pub(super) fn share(&self, test: impl Fn(&Record) -> bool) -> f64 {
        self.count(test) as f64 / self.requests().max(1) as f64
    }

    pub(super) fn is_on_time(&self, record: &Record) -> bool {
        record.is_served() && record.delay() <= self.workload.on_time
    }

    pub fn served(&self) -> f64 {
        self.share(Record::is_served)
    }

    pub fn refused(&self) -> f64 {
        self.share(Record::is_refused)
    }

    pub fn timed_out(&self) -> f64 {
        self.share(|record| record.fate == Fate::TimedOut)
    }

    pub fn on_time(&self) -> f64 {
        self.share(|record| self.is_on_time(record))
    }

    /// How many were refused for each reason.
    pub fn reasons(&self) -> BTreeMap<&'static str, usize> {
        let mut reasons = BTreeMap::new();
        for record in &self.records {
            if let Fate::Refused(reason) = record.fate {
                *reasons.entry(reason).or_default() += 1;
            }
        }
        reasons
    }

    /// When the last refusal was made, or 0.
    pub fn last_refusal(&self) -> f64 {
        self.last(Record::is_refused)
    }

    /// When a request last failed or timed out, or 0.
    pub fn last_failure(&self) -> f64 {
        self.last(|record| matches!(record.fate, Fate::Failed | Fate::TimedOut))
    }

    fn last(&self, wanted: fn(&Record) -> bool) -> f64 {
        self.records.iter().filter(|record| wanted(record)).map(|record| record.ended).fold(0.0, f64::max)
    }

    /// How long after the scored time the last refusal came, if any traffic followed that time.
    pub fn recovery(&self) -> Option<f64> {
        (self.workload.after > 0.0).then(|| (self.last_refusal() - self.workload.scored.end).max(0.0))
    }

    /// A quantile of the delay of those that were served.
    pub fn delay(&self, quantile: f64) -> f64 {
        self.quantile(quantile, Record::is_served, Record::delay)
    }

    /// The median latency of those that were refused.
    pub fn time_to_refusal(&self) -> f64 {
        self.quantile(0.5, Record::is_refused, Record::latency)
    }

    /// The 99th percentile of how late the client sent.
    pub fn client_lag(&self) -> f64 {
        self.quantile(0.99, |_| true, |record| record.lag)
    }

    /// Whether the client failed to keep its own schedule, which taints the other figures.
    pub fn client_fell_behind(&self) -> bool {
        self.count_of(Fate::Unsent) > 0 || self.client_lag() > TOO_MUCH_LAG
    }

    fn quantile(&self, quantile: f64, wanted: fn(&Record) -> bool, figure: fn(&Record) -> f64) -> f64 {
        let mut figures: Vec<_> = self.records.iter().filter(|record| wanted(record)).map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures.get(((figures.len() as f64 - 1.0) * quantile) as usize).copied().unwrap_or(f64::NAN)
    }
}
