//! Services of which a part is in trouble. The bare service answers the rest on time.

use super::{Draw, Family};
use crate::workload::{Kind, Resource, Stream, Time, Workload};

pub const PARTLY: &[Family] = &[
    ("slow-failures", |draw| hanging(draw, 0.02, 0.4)),
    ("gateway", |draw| hanging(draw, 0.4, 0.9)),
    ("hot-key", hot_key),
    ("cache-misses", cache_misses),
    ("sick-shard", sick_shard),
    ("row-lock", row_lock),
    ("two-troubles", two_troubles),
];

const LENGTH: f64 = 40.0;
const CHANGE: f64 = 10.0;

fn workload(draw: &mut Draw, resources: Vec<Resource>, streams: Vec<Stream>) -> Workload {
    Workload::new(resources, streams, CHANGE..LENGTH).timeout(draw.between(1.0, 30.0))
}

/// A share of one route's requests begin to hang, and then fail.
fn hanging(draw: &mut Draw, least: f64, most: f64) -> Workload {
    let all = Stream::new(draw.between(20.0, 1000.0), draw.between(0.002, 0.1)).sigma(draw.sigma());
    let share = draw.between(least, most);
    let hung = Stream::waiting(share * all.rate(), Time::LogNormal(draw.between(0.5, 10.0), 0.01));
    let streams =
        vec![all.times(1.0 - share), all.times(share).during(0.0..CHANGE), hung.failing().from(CHANGE)];
    workload(draw, vec![Resource::wide()], streams)
}

/// Requests on one route that are fine, beside a share of them that overload a bottleneck.
fn beside(draw: &mut Draw, bottleneck: Resource, cost: f64, others: f64) -> Workload {
    let full = Stream::new(bottleneck.at(0.0).slots as f64 / cost, cost).sigma(draw.sigma());
    let (flood, share) = (full.times(draw.between(1.2, 5.0)), 0.1 + 0.8 * draw.rng.f64());
    let fine = Stream::new(flood.rate() * (1.0 - share) / share, others).on(1);
    let streams = vec![full.times(draw.between(0.05, 0.7)).during(0.0..CHANGE), flood.from(CHANGE), fine];
    workload(draw, vec![bottleneck, Resource::wide()], streams)
}

fn hot_key(draw: &mut Draw) -> Workload {
    let cost = draw.between(0.005, 0.05);
    beside(draw, Resource::new(Kind::Pool, 1), cost, cost)
}

fn cache_misses(draw: &mut Draw) -> Workload {
    let (slots, cost) = (draw.count(2, 30), draw.between(0.01, 0.1));
    beside(draw, Resource::new(Kind::Pool, slots), cost, 0.001)
}

/// One route is spread over several pools, and one of them slows down.
fn sick_shard(draw: &mut Draw) -> Workload {
    let (shards, slots, cost) = (draw.count(2, 10), draw.count(2, 20), draw.between(0.005, 0.1));
    let each = Stream::new(draw.between(0.2, 0.6) * slots as f64 / cost, cost).sigma(draw.sigma());
    let mut resources = vec![Resource::new(Kind::Pool, slots); shards];
    resources[0].slow(CHANGE, draw.between(5.0, 100.0));
    workload(draw, resources, (0..shards).map(|shard| each.clone().on(shard)).collect())
}

/// One route waits for a lock that is held for long, and the others share a healthy pool.
fn row_lock(draw: &mut Draw) -> Workload {
    let (pool, routes) = super::overload::mixed_routes(draw);
    let load = draw.between(0.2, 0.6);
    let mut streams: Vec<_> = routes.iter().map(|route| route.times(load)).collect();
    streams.push(Stream::new(draw.between(5.0, 100.0), 0.005).on(1).route(routes.len()));
    let mut lock = Resource::new(Kind::Pool, 1);
    lock.stall(CHANGE..CHANGE + draw.between(1.0, 25.0));
    workload(draw, vec![pool, lock], streams)
}

/// One route overloads a pool, and another's dependency slows down, then or at about that time.
fn two_troubles(draw: &mut Draw) -> Workload {
    let (slots, cost) = (draw.count(2, 20), draw.between(0.01, 0.05));
    let full = Stream::new(slots as f64 / cost, cost);
    let other = Stream::new(draw.between(50.0, 1000.0), draw.between(0.005, 0.05)).on(1).route(1);
    let mut wide = Resource::wide();
    wide.slow(CHANGE + draw.pick(&[-2.0, 0.0, 0.0, 5.0]), draw.between(3.0, 30.0));
    let streams =
        vec![full.times(0.5).during(0.0..CHANGE), full.times(draw.between(1.3, 5.0)).from(CHANGE), other];
    workload(draw, vec![Resource::new(Kind::Pool, slots), wide], streams)
}
