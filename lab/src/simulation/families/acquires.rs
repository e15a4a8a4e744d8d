//! Healthy services whose acquire is slow and variable, though nobody queues for it.

use super::service::Service;
use super::{Draw, Family};
use crate::workload::{Kind, Time, Workload};

pub const FAMILIES: &[Family] = &[("slow-acquire", from_cold), ("acquire-slows", midway)];

/// A service with room for a slow acquire, that acquire, and a load below capacity.
fn service(draw: &mut Draw) -> (Service, Time, f64) {
    let (kind, slowest) = draw.pick(&[(Kind::Pool, 0.2), (Kind::Wide, 2.0)]);
    let (acquire, load) = (Time::LogNormal(draw.between(0.005, slowest), draw.sigma()), draw.load());
    // A pool's size is no limit to what has none.
    let crowding = if kind == Kind::Wide { draw.between(1.0, 30.0) } else { 1.0 };
    (Service::draw(draw, load, 1.0, &[kind]).with_room_for(acquire.mean()), acquire, load * crowding)
}

fn from_cold(draw: &mut Draw) -> Workload {
    let (service, acquire, load) = service(draw);
    service.slow_acquire(0.0, acquire).cold().then(load).workload
}

fn midway(draw: &mut Draw) -> Workload {
    let (service, acquire, load) = service(draw);
    let (quick, change) = (Time::LogNormal(acquire.mean() / draw.between(5.0, 500.0), 0.5), service.before);
    service.slow_acquire(0.0, quick).slow_acquire(change, acquire).first(load).then(load).workload
}
