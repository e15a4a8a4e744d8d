//! More demand than a bottleneck can serve.

use super::service::{Service, instant};
use super::{Draw, Family};
use crate::workload::{Kind, Resource, Stream, Time, Workload};

/// From 1.2 to 10 times capacity, on a service of any size.
pub const OVERLOADS: &[Family] = &[
    ("surge", surge),
    ("slow-ramp", |draw| shaped(draw, ramp)),
    ("cold-surge", cold_surge),
    ("passing-surge", |draw| shaped(draw, passing)),
    ("after-a-hang", |draw| shaped(draw, after_a_hang)),
    ("with-errors", |draw| shaped(draw, with_errors)),
    ("retries", |draw| shaped(draw, retries)),
    ("crowd", crowd),
    ("brownout", brownout),
    ("shrink", shrink),
];

/// Routes of very different costs on one pool, at 1.3 to 5 times its capacity.
pub const MIXED: &[Family] = &[("mixed", mixed)];

/// A dependency is in trouble until [`return_time`], and has room to spare from then on.
pub const RETURNS: &[Family] = &[
    ("return-from-hang", |draw| returning(draw, |resource, span, _| resource.stall(span))),
    ("return-from-brownout", |draw| {
        returning(draw, |resource, span, factor| {
            resource.slow(span.start, factor);
            resource.slow(span.end, 1.0);
        })
    }),
    ("return-from-shrink", |draw| {
        returning(draw, |resource, span, factor| {
            let slots = resource.at(0.0).slots;
            resource.resize(span.start, (slots as f64 / factor).ceil() as usize);
            resource.resize(span.end, slots);
        })
    }),
];

const KINDS: [Kind; 5] = [Kind::Pool, Kind::Pool, Kind::Workers, Kind::Shared, Kind::Runtime];

/// A load below capacity, and one above it.
pub(super) fn loads(draw: &mut Draw) -> (f64, f64) {
    (draw.between(0.2, 0.8), draw.between(1.2, 10.0))
}

pub(super) fn shaped(draw: &mut Draw, shape: impl FnOnce(Service, f64, f64) -> Service) -> Workload {
    let (calm, peak) = loads(draw);
    shape(Service::draw(draw, peak, 1.0, &KINDS), calm, peak).workload
}

pub(super) fn surge(draw: &mut Draw) -> Workload {
    shaped(draw, |service, calm, peak| service.first(calm).then(peak))
}

pub(super) fn cold_surge(draw: &mut Draw) -> Workload {
    shaped(draw, |service, _, peak| service.cold().then(peak))
}

pub(super) fn ramp(mut service: Service, calm: f64, peak: f64) -> Service {
    service.workload.scored.end += service.length;
    service.first(calm).then_with(|route| route.ramp(calm, peak))
}

pub(super) fn passing(mut service: Service, calm: f64, peak: f64) -> Service {
    let surge = service.workload.scored.clone();
    service.workload.scored.end += service.length / 2.0;
    service.first(calm).add(surge.end..f64::INFINITY, |it| it.times(calm)).add(surge, |it| it.times(peak))
}

pub(super) fn after_a_hang(service: Service, calm: f64, peak: f64) -> Service {
    let (hang, lead) =
        (service.before..2.0 * service.before, Time::LogNormal(0.8 * service.workload.timeout, 0.0));
    let mut service = service
        .first(calm)
        .add(hang.clone(), |route| Stream { lead, ..instant(route.times(calm)).failing() });
    (service.before, service.workload.scored) = (hang.end, hang.end..hang.end + service.length);
    service.then(peak)
}

pub(super) fn with_errors(service: Service, calm: f64, peak: f64) -> Service {
    service.first(calm).then(peak).then_with(|route| instant(route.times(peak)).failing())
}

pub(super) fn retries(service: Service, calm: f64, peak: f64) -> Service {
    service.first(calm).then_with(|route| Stream { retries: 2, ..route.times(peak) })
}

/// A closed loop that gathers, in ten waves, until each client would wait longer than its timeout.
pub(super) fn crowd(draw: &mut Draw) -> Workload {
    let (timeouts, gathering) = (draw.between(1.2, 3.0), draw.between(0.1, 2.0));
    shaped(draw, |service, calm, _| {
        let (capacity, timeout) = (service.capacity(), service.workload.timeout);
        (0..10).fold(service.first(calm), |service, wave| {
            let from = service.before + f64::from(wave) / 10.0 * gathering * timeout;
            service.closed(from, (capacity * timeout * timeouts / 10.0).ceil() as usize)
        })
    })
}

pub(super) fn brownout(draw: &mut Draw) -> Workload {
    let (calm, peak) = loads(draw);
    let mut service = Service::draw(draw, calm, peak / calm, &KINDS).first(calm).then(calm);
    let at = service.before;
    service.bottlenecks().iter_mut().for_each(|resource| resource.slow(at, peak / calm));
    service.workload
}

pub(super) fn shrink(draw: &mut Draw) -> Workload {
    let (calm, peak) = loads(draw);
    let mut service = Service::draw(draw, calm, 1.0, &KINDS).first(calm).then(calm);
    let (at, slots) = (service.before, service.slots() as f64 * calm / peak);
    if slots < 1.0 {
        return shrink(draw);
    }
    service.bottlenecks().iter_mut().for_each(|resource| resource.resize(at, slots.round() as usize));
    service.workload
}

/// A pool, and 3 to 10 routes of 1 to 400 ms that together fill it.
pub(super) fn mixed_routes(draw: &mut Draw) -> (Resource, Vec<Stream>) {
    let slots = draw.count(5, 40);
    let route = |route| Stream::new(draw.between(1.0, 10.0), draw.between(0.001, 0.4)).route(route);
    let routes: Vec<_> = (0..10).map(route).collect();
    let routes = &routes[..draw.count(3, 10)];
    let scale = slots as f64 / routes.iter().map(|route| route.rate() * route.cost.mean()).sum::<f64>();
    (Resource::new(Kind::Pool, slots), routes.iter().map(|route| route.times(scale)).collect())
}

fn mixed(draw: &mut Draw) -> Workload {
    let ((pool, routes), calm, peak) = (mixed_routes(draw), draw.between(0.2, 0.7), draw.between(1.3, 5.0));
    let streams = routes.iter().flat_map(|it| [it.times(calm).during(0.0..10.0), it.times(peak).from(10.0)]);
    Workload::new([pool], streams, 10.0..40.0).timeout(draw.pick(&[1.0, 2.0, 5.0, 30.0]))
}

/// The routes of a mixed workload that ask for less than an equal share of its pool.
pub fn modest_routes(workload: &Workload) -> Vec<usize> {
    let share = workload.resources[0].at(0.0).slots as f64 / workload.routes() as f64;
    let scored = workload.streams.iter().filter(|stream| stream.span.start == workload.scored.start);
    scored.filter(|stream| stream.rate() * stream.cost.mean() < share).map(|stream| stream.route).collect()
}

/// How long a run goes on after its dependency's return.
const AFTER_RETURN: f64 = 20.0;

pub fn return_time(workload: &Workload) -> f64 {
    workload.scored.end - AFTER_RETURN
}

fn returning(draw: &mut Draw, trouble: fn(&mut Resource, std::ops::Range<f64>, f64)) -> Workload {
    let (slots, cost, load) = (draw.count(4, 200), draw.between(0.005, 1.0), draw.between(0.2, 0.7));
    let (span, mut resource) = (10.0..10.0 + draw.between(5.0, 60.0), Resource::new(Kind::Pool, slots));
    trouble(&mut resource, span.clone(), draw.between(1.5, 10.0) / load);
    let stream = Stream::new(load * slots as f64 / cost, cost);
    Workload::new([resource], [stream], 0.0..span.end + AFTER_RETURN).timeout(draw.between(2.0, 30.0))
}
