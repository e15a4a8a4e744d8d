//! Kinds of traffic, each drawn at random from a seed.

mod acquires;
mod bodies;
mod healthy;
mod lookalikes;
mod named;
mod overload;
mod partly;
mod service;
mod streamed;
mod tenants;

pub use named::{HITS, NAMED};
pub use overload::{MIXED, OVERLOADS, RETURNS, modest_routes, return_time};
pub use partly::PARTLY;
pub use streamed::STREAMED;
pub use tenants::TENANTS;

use super::{Front, run};
use crate::score::Outcome;
use crate::workload::{Time, Workload};
use fastrand::Rng;
use std::hash::{DefaultHasher, Hash, Hasher};

pub type Family = (&'static str, fn(&mut Draw) -> Workload);

/// The bare service answers every request of these.
pub fn healthy() -> Vec<Family> {
    [healthy::FAMILIES, lookalikes::FAMILIES, acquires::FAMILIES, bodies::FAMILIES].concat()
}

/// The random numbers for one workload.
#[derive(Debug)]
pub struct Draw {
    rng: Rng,
    /// Workloads are drawn again until they have no more than about this many requests.
    most_requests: f64,
}

impl Draw {
    pub fn new(family: Family, seed: u64, most_requests: f64) -> Self {
        let mut hasher = DefaultHasher::new();
        (family.0, seed).hash(&mut hasher);
        Self { rng: Rng::with_seed(hasher.finish()), most_requests }
    }

    pub fn workload(&mut self, family: Family) -> Workload {
        loop {
            let workload = family.1(self).seed(self.rng.u64(..));
            let spans =
                workload.streams.iter().map(|it| (it, it.span.end.min(workload.scored.end) - it.span.start));
            if spans.map(|(stream, time)| stream.rate() * time).sum::<f64>() <= 2.0 * self.most_requests {
                return workload;
            }
        }
    }

    /// A workload in which no caller of the bare service times out, with that outcome.
    pub fn healthy(&mut self, family: Family) -> (Workload, Outcome) {
        loop {
            let workload = self.workload(family);
            let bare = run(&workload, Front::Bare);
            // Callers with short timeouts are healthy only well within them.
            let punctual = workload.timeout > 5.0 * workload.on_time || bare.delay(0.99) <= workload.on_time;
            if bare.requests() >= 50 && bare.timed_out() == 0.0 && punctual {
                return (workload, bare);
            }
        }
    }

    /// Draws again until the result is wanted.
    fn until<T>(&mut self, make: impl Fn(&mut Self) -> T, wanted: impl Fn(&T) -> bool) -> T {
        std::iter::repeat_with(|| make(self)).find(wanted).expect("the draws never end")
    }

    /// Evenly spread on a log scale.
    fn between(&mut self, low: f64, high: f64) -> f64 {
        Time::Between(low, high).draw(&mut self.rng)
    }

    fn count(&mut self, low: usize, high: usize) -> usize {
        self.between(low as f64, high as f64 + 1.0) as usize
    }

    /// From 0.2 to 0.9 of capacity.
    fn load(&mut self) -> f64 {
        0.2 + 0.7 * self.rng.f64()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.rng.usize(..chances) == 0
    }

    fn sigma(&mut self) -> f64 {
        self.pick(&[0.1, 0.5, 0.5, 0.5, 0.8, 1.2])
    }
}
