//! Overloads of pools, whose acquire a handler can wrap in a `Bottleneck`.

use super::overload::{self, loads, shaped};
use super::service::Service;
use super::{Draw, Family};
use crate::workload::{Kind, Resource, Stream, Time, Workload};

pub const NAMED: &[Family] = &[
    ("pool-surge", |draw| on_pools(draw, overload::surge)),
    ("pool-slow-ramp", |draw| on_pools(draw, |draw| shaped(draw, overload::ramp))),
    ("pool-cold-surge", |draw| on_pools(draw, overload::cold_surge)),
    ("pool-passing-surge", |draw| on_pools(draw, |draw| shaped(draw, overload::passing))),
    ("pool-after-a-hang", |draw| on_pools(draw, |draw| shaped(draw, overload::after_a_hang))),
    ("pool-with-errors", |draw| on_pools(draw, |draw| shaped(draw, overload::with_errors))),
    ("pool-retries", |draw| on_pools(draw, |draw| shaped(draw, overload::retries))),
    ("pool-crowd", |draw| on_pools(draw, overload::crowd)),
    ("pool-cold-crowd", cold_crowd),
    ("pool-brownout", |draw| on_pools(draw, overload::brownout)),
    ("pool-shrink", |draw| on_pools(draw, overload::shrink)),
    ("one-slot", |draw| draw.until(surge, |workload| workload.resources[0].at(0.0).slots == 1)),
    ("several-pools", |draw| draw.until(surge, |workload| pools(workload) > 1)),
    ("hits-and-misses", hits_and_misses),
    ("pool-slow-acquire", slow_acquire),
];

/// The class of the requests that are answered from a cache, and never reach a pool.
pub const HITS: &str = "hits";

fn pools(workload: &Workload) -> usize {
    workload.resources.iter().filter(|resource| resource.kind == Kind::Pool).count()
}

fn on_pools(draw: &mut Draw, family: fn(&mut Draw) -> Workload) -> Workload {
    draw.until(family, |workload| pools(workload) > 0)
}

fn service(draw: &mut Draw, peak: f64) -> Service {
    Service::draw(draw, peak, 1.0, &[Kind::Pool])
}

fn surge(draw: &mut Draw) -> Workload {
    let (calm, peak) = loads(draw);
    service(draw, peak).warm_or_cold(draw, calm).then(peak).workload
}

/// A closed loop that is there from the start, in which each client would wait longer than its timeout.
fn cold_crowd(draw: &mut Draw) -> Workload {
    let ((_, peak), timeouts) = (loads(draw), draw.between(1.2, 3.0));
    let service = service(draw, peak).cold();
    let clients = service.capacity() * service.workload.timeout * timeouts;
    service.closed(0.0, clients.ceil() as usize).workload
}

/// The hits share the misses' routes. They are not scored, so goodput is that of the misses.
fn hits_and_misses(draw: &mut Draw) -> Workload {
    let ((calm, peak), hits_per_miss) = (loads(draw), draw.between(0.1, 10.0));
    let cost = Time::LogNormal(draw.between(0.0001, 0.002), draw.sigma());
    let mut service = service(draw, peak * (1.0 + hits_per_miss));
    let cache = service.workload.resources.len();
    service.workload.resources.push(Resource::wide());
    let hits = |route: &Stream, load: f64| {
        Stream { cost, ..route.times(load * hits_per_miss) }.on(cache).label(HITS).unscored()
    };
    let warm_up = 0.0..service.before;
    let service = service.first(calm).add(warm_up, |route| hits(route, calm));
    service.then(peak).then_with(|route| hits(route, peak)).workload
}

fn slow_acquire(draw: &mut Draw) -> Workload {
    let ((calm, peak), acquire) = (loads(draw), Time::LogNormal(draw.between(0.001, 0.2), draw.sigma()));
    let service = service(draw, peak).with_room_for(acquire.mean()).slow_acquire(0.0, acquire);
    service.warm_or_cold(draw, calm).then(peak).workload
}
