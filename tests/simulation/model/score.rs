//! What happened, against the bare service and against a perfect shedder.

use super::{Arrivals, Kind, Stream, Workload};
use std::collections::BTreeMap;
use std::ops::Range;

/// Demand and capacity are compared over this many slices of the scored time.
const SLICES: usize = 6;
/// A request is slowed if it takes twice as long as with no layer, plus this.
const SLOWED: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Served,
    Failed,
    Refused,
    TimedOut,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub stream: usize,
    /// These three name the same request in every run of a workload.
    pub source: usize,
    pub serial: usize,
    pub attempt: u8,
    pub due: f64,
    /// Its time before the resource, and on it.
    pub lead: f64,
    pub cost: f64,
    pub ended: f64,
    pub fate: Fate,
}

impl Record {
    pub fn is_refused(&self) -> bool {
        self.fate == Fate::Refused
    }

    fn latency(&self) -> f64 {
        self.ended - self.due
    }

    fn delay(&self) -> f64 {
        self.latency() - self.lead - self.cost
    }
}

/// What a layer did to the requests that the bare service answered, as shares of those.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Harm {
    /// Refused, or timed out.
    pub lost: f64,
    /// Answered after more than twice as long as bare, plus 200 ms.
    pub slowed: f64,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    workload: Workload,
    pub records: Vec<Record>,
}

impl Outcome {
    pub(super) fn new(workload: &Workload, records: Vec<Record>) -> Self {
        Self { workload: workload.clone(), records }
    }

    fn stream(&self, record: &Record) -> &Stream {
        &self.workload.streams[record.stream]
    }

    fn only(&self, keep: impl Fn(&Record) -> bool) -> Self {
        Self::new(&self.workload, self.records.iter().copied().filter(keep).collect())
    }

    fn share(&self, test: impl Fn(&Record) -> bool) -> f64 {
        self.records.iter().filter(|record| test(record)).count() as f64 / self.requests().max(1) as f64
    }

    pub fn during(&self, time: Range<f64>) -> Self {
        self.only(|record| time.contains(&record.due))
    }

    pub fn route(&self, route: usize) -> Self {
        self.only(|record| self.stream(record).route == route)
    }

    pub fn requests(&self) -> usize {
        self.records.len()
    }

    fn is_on_time(&self, record: &Record) -> bool {
        record.fate == Fate::Served && record.delay() <= self.workload.on_time
    }

    pub fn served(&self) -> f64 {
        self.share(|record| record.fate == Fate::Served)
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

    /// When the last refusal was made, or 0.
    pub fn last_refusal(&self) -> f64 {
        let refusals = self.records.iter().filter(|record| record.is_refused());
        refusals.map(|record| record.ended).fold(0.0, f64::max)
    }

    /// A quantile of the delay of those that were served.
    pub fn delay(&self, quantile: f64) -> f64 {
        let mut delays: Vec<_> =
            self.records.iter().filter(|record| record.fate == Fate::Served).map(Record::delay).collect();
        delays.sort_by(f64::total_cmp);
        delays.get(((delays.len() as f64 - 1.0) * quantile) as usize).copied().unwrap_or(f64::NAN)
    }

    /// A closed loop sends more or fewer when its answers change, so only the requests that both
    /// runs sent are compared.
    pub fn harm(&self, bare: &Self) -> Harm {
        let name = |record: &Record| (record.source, record.serial, record.attempt);
        let answered = bare.records.iter().filter(|record| record.fate == Fate::Served);
        let latencies: BTreeMap<_, _> = answered.map(|record| (name(record), record.latency())).collect();
        let both = self.only(|record| latencies.contains_key(&name(record)));
        let slowed = |record: &Record| record.latency() > 2.0 * latencies[&name(record)] + SLOWED;
        Harm {
            lost: both.share(|record| record.fate != Fate::Served),
            slowed: both.share(|record| record.fate == Fate::Served && slowed(record)),
        }
    }

    /// On-time answers, over those of the bare service.
    pub fn kept(&self, bare: &Self) -> f64 {
        (self.on_time() * self.requests() as f64) / (bare.on_time() * bare.requests() as f64)
    }

    /// Work done on time while scored, as a share of the most that could have been.
    ///
    /// It is taken for each resource and weighted by that resource's perfect number of requests, so
    /// that preferring cheap requests gains nothing.
    pub fn goodput(&self) -> f64 {
        let (mut good, mut perfect) = (0.0, 0.0);
        for resource in 0..self.workload.resources.len() {
            let ours = self.only(|record| self.stream(record).resource == resource && record.cost > 0.0);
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
                slice.records.iter().filter(|record| keep(record)).map(|record| record.cost).sum::<f64>()
            };
            let capacity = match resource.kind {
                Kind::Wide | Kind::Batch(_) => f64::INFINITY,
                _ => resource.at(from + length / 2.0).slots as f64 * length,
            };
            let closed =
                slice.share(|record| matches!(self.stream(record).arrivals, Arrivals::Closed(_))) > 0.0;
            let offered = if closed { capacity } else { sum(&|record| record.attempt == 0) };
            if slice.requests() > 0 {
                let mean = sum(&|_| true) / slice.requests() as f64;
                done += sum(&|record| self.is_on_time(record)) / mean;
                possible += offered.min(capacity) / mean;
            }
        }
        (done, possible)
    }
}
