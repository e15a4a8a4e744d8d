//! One swing from idle to ten times capacity and back, with every kind of bad client in it.

use lab::workload::{Caller, Host, Kind, Protocol, Resource, Stream, Workload};

use crate::server::{DOWNLOAD, PANIC, RELAY};

/// Cheap enough that ten times its capacity adds up to ten million requests in ten minutes.
const COST: f64 = 0.0004;
const CAPACITY: f64 = 1.0 / COST;

const UPLOAD: usize = 256 << 10;

/// Few enough that every surge uses them all. Otherwise RSS would follow the luck of each onset.
const SOCKETS: usize = 1000;

pub fn swing() -> Workload {
    Workload::named("swing", [Resource::new(Kind::Runtime, 1), Resource::pool(10), Resource::wide()])
        .paths(["/", "/pool", "/abandoned", DOWNLOAD, PANIC, RELAY])
        .scored_phase(1.0, mix(0.3))
        .scored_phase(9.0, mix(10.0))
        .scored_phase(1.0, mix(0.3))
        .host(Host { sockets: Some(SOCKETS), ..Host::default() })
}

/// `times` the capacity in CPU-bound requests, and a steady trickle of trouble.
fn mix(times: f64) -> Vec<Stream> {
    let abandoned = || Stream::new(50.0, 0.05).on(2).route(2);
    let shares = [(Protocol::Http1, 0.9), (Protocol::Http2, 0.1)];
    let streams = shares.map(|(protocol, share)| {
        let rate = CAPACITY * times * share;
        let download = || Stream::new(1.0, 0.0).route(3);
        [
            Stream::new(rate * 0.8, COST).caller(Caller::Tenant(0)),
            Stream::new(rate * 0.2, COST).caller(Caller::Fresh),
            // These hold their slots across an await, which is what fills the limit and its queue.
            Stream::new(rate * 0.04, 0.2).on(1).route(1).post(256),
            // Clients that leave at once, and clients that leave while queued or running.
            abandoned().patience(0.002),
            abandoned().patience(0.04),
            // Slow readers: one that finishes, and one that gives up in the middle of the body.
            download().read_pause(0.001),
            download().read_pause(0.05),
            Stream::new(20.0, 0.0).route(4),
            Stream::new(30.0, 0.0).route(5),
            // Uploads that are read ahead while they wait.
            Stream::new(5.0, COST).post(UPLOAD).caller(Caller::Tenant(1)),
        ]
        .map(|stream| stream.protocol(protocol))
    });
    streams.into_iter().flatten().collect()
}
