//! Tenants that flood a service, beside others that stay within their share. All use the same routes.

use super::service::Service;
use super::{Draw, Family};
use crate::workload::{Arrivals, Caller, FLOOD, Kind, QUIET, Stream, Time, Workload};

pub const TENANTS: &[Family] = &[
    ("many-on-pool", |draw| shared(draw, Kind::Pool, many)),
    ("many-on-cpu", |draw| shared(draw, Kind::Runtime, many)),
    ("dear-on-pool", |draw| shared(draw, Kind::Pool, dear)),
    ("dear-on-cpu", |draw| shared(draw, Kind::Runtime, dear)),
    ("fresh-keys-on-pool", |draw| shared(draw, Kind::Pool, fresh)),
    ("fresh-keys-on-cpu", |draw| shared(draw, Kind::Runtime, fresh)),
    ("several-on-pool", |draw| shared(draw, Kind::Pool, several)),
    ("several-on-cpu", |draw| shared(draw, Kind::Runtime, several)),
    ("lone-on-pool", |draw| lone(draw, Kind::Pool)),
    ("lone-on-cpu", |draw| lone(draw, Kind::Runtime)),
];

/// What the floods ask for together, as a multiple of capacity.
const PEAK: f64 = 10.0;
/// With fewer requests from quiet tenants, the share that is served would say little.
const FEWEST_QUIET: f64 = 50.0;
const MOST_CANDIDATES: usize = 12;

#[derive(Clone, Copy)]
struct Flood {
    caller: Caller,
    load: f64,
    /// Its requests cost this many times the usual.
    dearness: f64,
}

const FIRST: Flood = Flood { caller: Caller::Tenant(0), load: PEAK, dearness: 1.0 };

impl Flood {
    fn on(self, route: &Stream) -> Stream {
        let Time::LogNormal(cost, sigma) = route.cost else {
            unreachable!("a service's costs are log-normal")
        };
        let cost = Time::LogNormal(cost * self.dearness, sigma);
        Stream { cost, ..route.times(self.load / self.dearness) }.caller(self.caller).label(FLOOD)
    }
}

fn many(_: &mut Draw) -> Vec<Flood> {
    vec![FIRST]
}

fn dear(draw: &mut Draw) -> Vec<Flood> {
    vec![Flood { dearness: draw.between(10.0, 100.0), ..FIRST }]
}

fn fresh(_: &mut Draw) -> Vec<Flood> {
    vec![Flood { caller: Caller::Fresh, ..FIRST }]
}

/// Each asks for more than an equal share of the whole capacity, so all should get the same.
fn several(draw: &mut Draw) -> Vec<Flood> {
    let parts: Vec<_> = (0..draw.count(2, 8)).map(|_| draw.between(1.0, 6.0)).collect();
    let all: f64 = parts.iter().sum();
    let flood = |(tenant, part)| Flood {
        caller: Caller::Tenant(tenant),
        load: PEAK * part / all,
        dearness: draw.between(1.0, 10.0),
    };
    parts.into_iter().enumerate().map(flood).collect()
}

/// A service that these floods fit in.
fn service(draw: &mut Draw, kind: Kind, floods: &[Flood]) -> Service {
    let requests = 1.0 + floods.iter().map(|flood| flood.load / flood.dearness).sum::<f64>();
    let dearest = floods.iter().map(|flood| flood.dearness).fold(1.0, f64::max);
    // So great a flood leaves room mostly for small pools, so the largest of a few is taken.
    let services =
        (0..draw.count(1, MOST_CANDIDATES)).map(|_| Service::draw(draw, requests, dearest, &[kind]));
    services.map(Service::plain).max_by_key(Service::slots).expect("there is at least one")
}

fn lone(draw: &mut Draw, kind: Kind) -> Workload {
    let (service, calm) = (service(draw, kind, &[FIRST]), Flood { load: draw.between(0.2, 0.8), ..FIRST });
    let warm_up = 0.0..service.before;
    service.add(warm_up, |route| calm.on(route)).then_with(|route| FIRST.on(route)).workload
}

fn shared(draw: &mut Draw, kind: Kind, floods: fn(&mut Draw) -> Vec<Flood>) -> Workload {
    let quiet_requests = |service: &Service| {
        let quiet = service.workload.streams.iter().filter(|stream| stream.label == Some(QUIET));
        quiet.map(Stream::rate).sum::<f64>() * service.length
    };
    let attempt = |draw: &mut Draw| {
        let floods = floods(draw);
        let service = service(draw, kind, &floods);
        with_tenants(draw, service, &floods)
    };
    draw.until(attempt, |service| quiet_requests(service) >= FEWEST_QUIET).workload
}

/// Adds quiet tenants for the whole run, and the floods, whose callers are quiet too until they begin.
fn with_tenants(draw: &mut Draw, mut service: Service, floods: &[Flood]) -> Service {
    let (tenants, warm_up) = (floods.len() + draw.count(1, 20), 0.0..service.before);
    let mut within_share = || draw.between(0.2, 0.8) / tenants as f64;
    for tenant in (floods.len()..tenants).map(Caller::Tenant) {
        let load = within_share();
        service = service.add(0.0..f64::INFINITY, |route| route.times(load).caller(tenant).label(QUIET));
        // However rare its requests are, one comes before the flood, so that it is known.
        let first = Stream { arrivals: Arrivals::Even(1.0 / service.before), ..service.routes[0].clone() };
        service.workload.streams.push(first.caller(tenant).during(warm_up.clone()));
    }
    for &flood in floods {
        let calm = Flood { load: within_share(), dearness: 1.0, ..flood };
        service = service.add(warm_up.clone(), |route| calm.on(route)).then_with(|route| flood.on(route));
    }
    service
}
