//! Overloads whose work is done after the response's head, while its body is polled.

use super::service::Service;
use super::{Draw, Family};
use crate::workload::{Kind, Pace, Reply, Workload};

pub const STREAMED: &[Family] = &[
    ("held-slot", |draw| warm(draw, Kind::Pool, Pace::Held)),
    ("cold-held-slot", |draw| cold(draw, Kind::Pool, Pace::Held)),
    ("paged-pool", |draw| warm(draw, Kind::Pool, Pace::Paged)),
    ("cold-paged-pool", |draw| cold(draw, Kind::Pool, Pace::Paged)),
    ("paged-cores", |draw| warm(draw, Kind::Shared, Pace::Paged)),
    ("cold-paged-cores", |draw| cold(draw, Kind::Shared, Pace::Paged)),
    ("computed", |draw| warm(draw, Kind::Runtime, Pace::Paged)),
    ("cold-computed", |draw| cold(draw, Kind::Runtime, Pace::Paged)),
    ("yielding", |draw| warm(draw, Kind::Runtime, Pace::Yielding)),
    ("cold-yielding", |draw| cold(draw, Kind::Runtime, Pace::Yielding)),
];

const PEAK: f64 = 3.0;

/// A reply whose work is done in a way that this kind of resource allows.
pub(super) fn working_reply(draw: &mut Draw, kind: Kind) -> Reply {
    let other = match kind {
        Kind::Pool | Kind::Wide => Pace::Held,
        _ => Pace::Yielding,
    };
    let pace = draw.pick(&[Pace::Paged, other]);
    chunks(draw, pace)
}

pub(super) fn chunks(draw: &mut Draw, pace: Pace) -> Reply {
    Reply::Chunks(draw.count(2, 30), pace)
}

fn service(draw: &mut Draw, kind: Kind, pace: Pace) -> Service {
    Service::draw(draw, PEAK, 1.0, &[kind]).reply(chunks(draw, pace))
}

fn warm(draw: &mut Draw, kind: Kind, pace: Pace) -> Workload {
    service(draw, kind, pace).first(draw.between(0.2, 0.8)).then(PEAK).workload
}

fn cold(draw: &mut Draw, kind: Kind, pace: Pace) -> Workload {
    service(draw, kind, pace).cold().then(PEAK).workload
}
