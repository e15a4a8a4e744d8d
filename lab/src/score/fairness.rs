//! How evenly callers were served.

use super::Outcome;
use std::collections::BTreeMap;

impl Outcome {
    /// Jain's index of the slot time that each caller was served: 1 if all had the same, and 1/n if
    /// one of n had it all. There is none for fewer than two callers.
    pub fn fairness(&self) -> Option<f64> {
        let mut times = BTreeMap::<_, f64>::new();
        for record in &self.records {
            let served = if record.is_served() { record.request.cost } else { 0.0 };
            *times.entry(self.stream(record).caller).or_default() += served;
        }
        let (sum, squares): (f64, f64) = (times.values().sum(), times.values().map(|time| time * time).sum());
        let index = if sum > 0.0 { sum * sum / (times.len() as f64 * squares) } else { 0.0 };
        (times.len() > 1).then_some(index)
    }
}
