//! The traffic. Loads are multiples of what the pool can do, and times are seconds.

use lab::workload::{Resource, Stream, Workload};

use crate::{
    app::{ORDERS, READS, REPORTS, STOCK, STOCK_LIMIT},
    database::POOL_SIZE,
    fault::Fault,
};

/// Each route, its part of the requests, and its mean cost.
const MIX: [(&str, f64, f64); 3] = [(READS, 10.0, 0.001), (ORDERS, 10.0, 0.02), (REPORTS, 3.0, 0.25)];

/// A load that still fits in the pool when a lock has taken [`STOCK_LIMIT`] of its connections.
const ORDINARY: f64 = 0.5;

const BEFORE: f64 = 4.0;
const SCORED: f64 = 20.0;
const SCORED_SHORT: f64 = 10.0;
const LOCKED: f64 = 8.0;
const DOWN: f64 = 4.0;

/// Requests a second to the route that is locked out, and their mean cost.
const STOCK_RATE: f64 = 20.0;
const STOCK_COST: f64 = 0.005;

/// Longer than the lock. A caller that left would free its place in the route's limit while its
/// query kept a connection, and the next callers would take the rest of the pool.
const STOCK_PATIENCE: f64 = 30.0;

/// Requests a second that are answered from a cache, and what each waits for it.
const HIT_RATE: f64 = 500.0;
const HIT_COST: f64 = 0.001;
/// The mean cost of a query that misses it.
const MISS_COST: f64 = 0.04;

#[derive(Clone)]
pub struct Case {
    pub scenario: Workload,
    pub fault: Fault,
}

pub fn all() -> Vec<Case> {
    vec![
        at_load("calm", 0.8),
        at_load("mixed-1.3x", 1.3),
        at_load("mixed-3x", 3.0),
        cold(),
        cache(),
        row_lock(),
        restart(),
    ]
}

fn at_load(name: &str, load: f64) -> Case {
    Case { scenario: warmed_up(name).scored_phase(SCORED, mix(load)), fault: Fault::None }
}

/// The overload is there before the pool has a connection.
fn cold() -> Case {
    Case { scenario: on_pool("cold-3x", POOL_SIZE).scored_phase(SCORED_SHORT, mix(3.0)), fault: Fault::None }
}

/// Hits on the route of misses that overload the pool. Goodput is that of the misses.
fn cache() -> Case {
    let hits = Stream::new(HIT_RATE, HIT_COST).on(1).label("hits").unscored();
    let traffic =
        |load| [Stream::new(load * POOL_SIZE as f64 / MISS_COST, MISS_COST).label("misses"), hits.clone()];
    let scenario = Workload::named("cache-3x", [Resource::pool(POOL_SIZE), Resource::wide()])
        .paths([READS])
        .unscored_phase(BEFORE, traffic(ORDINARY))
        .scored_phase(SCORED_SHORT, traffic(3.0));
    Case { scenario, fault: Fault::None }
}

/// Scores the other routes for as long as the lock is held.
fn row_lock() -> Case {
    let stock = Stream::new(STOCK_RATE, STOCK_COST).route(MIX.len()).patience(STOCK_PATIENCE);
    let traffic = || mix(ORDINARY).chain([stock.clone().unscored()]);
    let scenario = on_pool("row-lock", POOL_SIZE - STOCK_LIMIT)
        .unscored_phase(BEFORE, traffic())
        .scored_phase(LOCKED, traffic());
    Case { fault: Fault::RowLock(scenario.scored.clone()), scenario }
}

/// Scores the time after the outage, since nothing can be served during it.
fn restart() -> Case {
    let before = warmed_up("restart");
    let stop = before.end();
    let scenario = before.unscored_phase(DOWN, mix(ORDINARY)).scored_phase(SCORED, mix(ORDINARY));
    Case { fault: Fault::Outage(stop..scenario.scored.start), scenario }
}

fn warmed_up(name: &str) -> Workload {
    on_pool(name, POOL_SIZE).unscored_phase(BEFORE, mix(ORDINARY))
}

/// `slots` is how many connections the scored routes can use.
fn on_pool(name: &str, slots: usize) -> Workload {
    Workload::named(name, [Resource::pool(slots)])
        .paths(MIX.map(|(path, ..)| path).into_iter().chain([STOCK]))
}

fn mix(load: f64) -> impl Iterator<Item = Stream> {
    let work: f64 = MIX.iter().map(|(_, part, cost)| part * cost).sum();
    let rate_of_a_part = load * POOL_SIZE as f64 / work;
    MIX.into_iter()
        .enumerate()
        .map(move |(route, (_, part, cost))| Stream::new(part * rate_of_a_part, cost).route(route))
}
