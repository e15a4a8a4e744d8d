//! A run against that of the bare service.

use super::{Fate, Outcome, Record};
use std::collections::BTreeMap;

/// A request is slowed if it takes twice as long as with no layer, plus this.
const SLOWED: f64 = 0.2;

/// What a layer did to the requests that the bare service answered, as shares of those.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Harm {
    /// Refused, or timed out.
    pub lost: f64,
    /// Answered after more than twice as long as bare, plus 200 ms.
    pub slowed: f64,
}

impl Outcome {
    /// A closed loop sends more or fewer when its answers change, so only the requests that both
    /// runs sent are compared.
    pub fn harm(&self, bare: &Self) -> Harm {
        let name = |Record { request, .. }: &Record| (request.source, request.serial, request.attempt);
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
}
