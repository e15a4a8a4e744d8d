//! Services of any size below their capacity, whose callers have short timeouts.

use super::service::{Service, instant};
use super::{Draw, Family};
use crate::workload::{Arrivals, Kind, Stream, Time, Workload};

pub const FAMILIES: &[Family] = &[
    ("steady", |draw| shaped(draw, |service, load, _| service.first(load).then(load))),
    ("step", |draw| shaped(draw, |service, load, quiet| service.first(quiet).then(load))),
    ("ramp", |draw| shaped(draw, |service, load, quiet| service.cold().then_with(|it| it.ramp(quiet, load)))),
    ("cold", |draw| shaped(draw, |service, load, _| service.cold().then(load))),
    ("idle", |draw| shaped(draw, idle)),
    ("quick-errors", |draw| shaped(draw, quick_errors)),
    ("route-speeds", |draw| shaped(draw, route_speeds)),
    ("slowdown", slowdown),
    ("groups", groups),
    ("closed", closed),
];

const KINDS: [Kind; 6] = [Kind::Wide, Kind::Wide, Kind::Pool, Kind::Workers, Kind::Shared, Kind::Runtime];

/// `shape` is given a load below capacity, and a much lower one.
fn shaped(draw: &mut Draw, shape: impl FnOnce(Service, f64, f64) -> Service) -> Workload {
    let load = draw.load();
    shape(Service::draw(draw, load, 1.0, &KINDS), load, load / draw.between(2.0, 10.0)).workload
}

fn idle(service: Service, load: f64, quiet: f64) -> Service {
    let mut service = service.first(quiet);
    service.before += service.length;
    service.workload.scored.end += service.length;
    service.then(load)
}

fn quick_errors(service: Service, load: f64, _: f64) -> Service {
    let before = 0.0..service.before;
    let service = service.first(load / 2.0).add(before, |route| instant(route.times(load / 2.0)).failing());
    service.then(0.99 * load).then_with(|route| instant(route.times(0.01 * load)))
}

/// Routes whose latencies are far apart, and which are new at the same time.
fn route_speeds(mut service: Service, load: f64, _: f64) -> Service {
    for route in service.routes.iter_mut().skip(1).step_by(2) {
        (route.cost, route.lead) = (Time::LogNormal(route.cost.mean() / 100.0, 0.5), Time::NONE);
    }
    service.first(load).then(load)
}

fn slowdown(draw: &mut Draw) -> Workload {
    let slowdown = draw.between(2.0, 10.0);
    let load = draw.load() / slowdown;
    let mut service = Service::draw(draw, load, slowdown, &KINDS).first(load).then(load);
    let at = service.before;
    service.bottlenecks().iter_mut().for_each(|resource| resource.slow(at, slowdown));
    service.workload
}

fn groups(draw: &mut Draw) -> Workload {
    let group = draw.count(5, 200);
    shaped(draw, |service, load, _| {
        service.add(0.0..f64::INFINITY, |route| {
            let rate = route.rate() * load;
            Stream { arrivals: Arrivals::Open { from: rate, to: rate, group }, ..route.clone() }
        })
    })
}

fn closed(draw: &mut Draw) -> Workload {
    let crowding = draw.between(1.0, 30.0);
    shaped(draw, |service, _, _| {
        let crowding = if service.workload.resources[0].kind == Kind::Wide { 1.0 } else { crowding };
        let clients = (service.slots() as f64 * crowding) as usize;
        service.closed(0.0, clients)
    })
}
