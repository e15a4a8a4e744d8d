//! The traffic. Loads are multiples of what the pool can do, and phases are seconds.

use std::time::Duration;

use load::{Cost, Scenario, Stream};

use crate::{
    app::{ORDERS, POOL_SIZE, READS, REPORTS, STOCK, STOCK_LIMIT},
    fault::Fault,
};

/// Each route, its part of the requests, and its mean cost in milliseconds.
const MIX: [(&str, f64, f64); 3] = [(READS, 10.0, 1.0), (ORDERS, 10.0, 20.0), (REPORTS, 3.0, 250.0)];

/// A load that still fits in the pool when a lock has taken [`STOCK_LIMIT`] of its connections.
const ORDINARY: f64 = 0.5;

const BEFORE: f64 = 4.0;
const SCORED: f64 = 20.0;
const LOCKED: f64 = 8.0;
const DOWN: f64 = 4.0;

/// Requests a second to the route that is locked out, and their mean cost in milliseconds.
const STOCK_RATE: f64 = 20.0;
const STOCK_MS: f64 = 5.0;

/// Longer than the lock. A caller that left would free its place in the route's limit while its
/// query kept a connection, and the next callers would take the rest of the pool.
const STOCK_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Case {
    pub scenario: Scenario,
    pub fault: Fault,
}

pub fn all() -> Vec<Case> {
    vec![at_load("calm", 0.8), at_load("mixed-1.3x", 1.3), at_load("mixed-3x", 3.0), row_lock(), restart()]
}

fn at_load(name: &str, load: f64) -> Case {
    Case { scenario: warmed_up(name).scored(SCORED, mix(load)), fault: Fault::None }
}

/// Scores the other routes for as long as the lock is held.
fn row_lock() -> Case {
    let stock = Stream::new(STOCK_RATE, Cost::pool(STOCK_MS)).path(STOCK).patience(STOCK_PATIENCE);
    let traffic = || mix(ORDINARY).into_iter().chain([stock.clone().unscored()]);
    let scenario = Scenario::new("row-lock")
        .unscored(BEFORE, traffic())
        .scored(LOCKED, traffic())
        .work_capacity(POOL_SIZE - STOCK_LIMIT);
    Case { fault: Fault::RowLock(scenario.scored_span()), scenario }
}

/// Scores the time after the outage, since nothing can be served during it.
fn restart() -> Case {
    let before = warmed_up("restart");
    let stop = before.length();
    let scenario = before.unscored(DOWN, mix(ORDINARY)).scored(SCORED, mix(ORDINARY));
    Case { fault: Fault::Outage(stop..scenario.scored_span().start), scenario }
}

fn warmed_up(name: &str) -> Scenario {
    Scenario::new(name).unscored(BEFORE, mix(ORDINARY)).work_capacity(POOL_SIZE)
}

fn mix(load: f64) -> [Stream; MIX.len()] {
    let seconds_of_work: f64 = MIX.iter().map(|(_, part, ms)| part * ms / 1e3).sum();
    let rate_of_a_part = load * POOL_SIZE as f64 / seconds_of_work;
    MIX.map(|(path, part, ms)| Stream::new(part * rate_of_a_part, Cost::pool(ms)).path(path))
}
