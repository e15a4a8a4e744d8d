//! Traffic that looks like an overload and is none. Its callers are patient.

use super::{Draw, Family};
use crate::workload::{Kind, Resource, Stream, Time, Workload};

pub const FAMILIES: &[Family] = &[
    ("slow-tail", slow_tail),
    ("uploads", uploads),
    ("long-polls", long_polls),
    ("spread", spread),
    ("slow-dependency", slow_dependency),
    ("slow-provider", slow_provider),
    ("creep", creep),
    ("flapping", flapping),
    ("cache-flush", cache_flush),
    ("group-commit", group_commit),
    ("burst", burst),
    ("blip", blip),
    ("importer", importer),
    ("mixed-pool", mixed_pool),
    ("background", background),
    ("hiccups", hiccups),
    ("hang", hang),
];

/// The usual run, and when its change comes.
pub(super) const LENGTH: f64 = 40.0;
pub(super) const CHANGE: f64 = 10.0;
/// The default patience is five seconds, so a backlog that is to be served in full stays below it.
const LONGEST_BACKLOG: f64 = 3.0;

pub(super) fn quick(draw: &mut Draw) -> Stream {
    Stream::new(draw.between(20.0, 1000.0), draw.between(0.001, 0.1)).sigma(draw.sigma())
}

pub(super) fn on_wide(streams: impl IntoIterator<Item = Stream>) -> Workload {
    Workload::new([Resource::wide()], streams, 0.0..LENGTH)
}

/// A bottleneck, and the stream that would fill it.
pub(super) fn bottleneck(draw: &mut Draw) -> (Resource, Stream) {
    let (kind, slots, cost) =
        match draw.pick(&[Kind::Pool, Kind::Pool, Kind::Workers, Kind::Shared, Kind::Runtime]) {
            Kind::Runtime => (Kind::Runtime, 1, draw.between(0.001, 0.02)),
            kind => (kind, draw.count(2, 50), draw.between(0.005, 0.2)),
        };
    (Resource::new(kind, slots), Stream::new(slots as f64 / cost, cost).sigma(draw.sigma()))
}

fn slow_tail(draw: &mut Draw) -> Workload {
    let quick = quick(draw);
    let slow =
        Stream::new(quick.rate() * draw.between(0.002, 0.2), draw.between(0.5, 10.0)).sigma(draw.sigma());
    on_wide([quick, slow])
}

fn uploads(draw: &mut Draw) -> Workload {
    let (quick, shortest) = (quick(draw), draw.between(0.2, 1.0));
    let arriving = Time::Between(shortest, shortest * draw.between(2.0, 20.0));
    on_wide([Stream::waiting(quick.rate() * draw.between(0.1, 3.0), arriving).from(CHANGE), quick])
}

fn long_polls(draw: &mut Draw) -> Workload {
    let (quick, wait) = (quick(draw), draw.between(5.0, 30.0));
    let rate = (quick.rate() * draw.between(0.1, 10.0)).min(5000.0 / wait);
    on_wide([Stream::waiting(rate, Time::LogNormal(wait, draw.sigma())).from(CHANGE), quick])
}

fn spread(draw: &mut Draw) -> Workload {
    let costs = Time::Between(draw.between(0.0005, 0.05), draw.between(1.0, 10.0));
    on_wide([Stream::waiting(draw.between(10.0, 500.0), costs)])
}

fn slow_dependency(draw: &mut Draw) -> Workload {
    let (quick, slow) = (quick(draw), draw.between(0.2, 5.0));
    let mut workload = Workload::new([Resource::wide()], [quick.clone()], 0.0..LENGTH + 10.0 * slow);
    workload.resources[0].slow(CHANGE, slow / quick.cost.mean());
    workload
}

fn slow_provider(draw: &mut Draw) -> Workload {
    let cost = draw.between(0.5, 4.0);
    let stream = Stream::new(draw.between(1.0, 30.0), cost).sigma(draw.sigma());
    let mut workload = Workload::new([Resource::wide()], [stream], 0.0..150.0 * cost).timeout(30.0 * cost);
    workload.resources[0].slow(30.0 * cost, draw.between(2.0, 8.0));
    workload
}

/// A dependency without a limit gets slower little by little, as a queue would.
fn creep(draw: &mut Draw) -> Workload {
    let (mut workload, worst, over) =
        (on_wide([quick(draw)]), draw.between(3.0, 50.0), draw.between(1.0, 25.0));
    for part in (1..=100).map(|step| f64::from(step) / 100.0) {
        workload.resources[0].slow(CHANGE + part * over, 1.0 + part * (worst - 1.0));
    }
    workload
}

/// It is slow and quick by turns, so it may recover just as a limit is tried.
fn flapping(draw: &mut Draw) -> Workload {
    let (mut workload, slowdown, period) =
        (on_wide([quick(draw)]), draw.between(3.0, 30.0), draw.between(0.3, 8.0));
    let mut at = CHANGE;
    for slowdown in [slowdown, 1.0].repeat((LENGTH / period) as usize) {
        workload.resources[0].slow(at, slowdown);
        at += period * draw.between(0.5, 2.0);
    }
    workload
}

/// Nearly all were hits, and now all are misses that the database can bear.
fn cache_flush(draw: &mut Draw) -> Workload {
    let (resource, full) = bottleneck(draw);
    let misses = full.times(draw.load());
    let hits = Stream::waiting(0.95 * misses.rate(), Time::LogNormal(0.001, 0.5)).during(0.0..CHANGE);
    let streams = [hits, misses.times(0.05).during(0.0..CHANGE), misses.from(CHANGE)];
    Workload::new([resource], streams, 0.0..LENGTH)
}

fn group_commit(draw: &mut Draw) -> Workload {
    let (fixed, row) = (draw.between(0.005, 0.1), draw.between(0.0005, 0.005));
    let busy = Stream::new(draw.between(0.3, 0.8) / row, row);
    let streams = [busy.times(draw.between(0.05, 0.5)).during(0.0..CHANGE), busy.from(CHANGE)];
    Workload::new([Resource::new(Kind::Batch(fixed), 1)], streams, 0.0..LENGTH)
}

/// A spell at `load`, on top of ordinary traffic, that leaves this many seconds of backlog.
fn spell(draw: &mut Draw, load: f64, backlog: f64) -> Workload {
    let ((resource, full), usual) = (bottleneck(draw), draw.between(0.1, 0.7));
    let extra = full.times(load - usual).during(CHANGE..CHANGE + backlog / (load - 1.0));
    Workload::new([resource], [full.times(usual), extra], 0.0..LENGTH)
}

fn burst(draw: &mut Draw) -> Workload {
    let (load, backlog) = (draw.between(2.0, 100.0), draw.between(0.3, LONGEST_BACKLOG));
    spell(draw, load, backlog)
}

fn blip(draw: &mut Draw) -> Workload {
    let (load, length) = (draw.between(1.1, 2.0), draw.between(0.5, LONGEST_BACKLOG));
    spell(draw, load, length * (load - 1.0))
}

fn importer(draw: &mut Draw) -> Workload {
    let (resource, full) = bottleneck(draw);
    let workers = (full.rate() * draw.between(0.1, 0.6 * LONGEST_BACKLOG)) as usize + 1;
    let import = Stream { cost: full.cost, ..Stream::closed(workers, 0.0) }.route(draw.pick(&[0, 1]));
    let streams = [full.times(draw.between(0.02, 0.3)), import.from(draw.pick(&[0.0, CHANGE]))];
    Workload::new([resource], streams, 0.0..LENGTH)
}

fn mixed_pool(draw: &mut Draw) -> Workload {
    let (resource, routes) = super::overload::mixed_routes(draw);
    let load = draw.between(0.5, 0.85);
    Workload::new([resource], routes.iter().map(|route| route.times(load)), 0.0..LENGTH)
}

fn background(draw: &mut Draw) -> Workload {
    let (cost, busy) = (draw.between(0.0002, 0.005), draw.between(0.01, 1.0));
    let stream = Stream::new(draw.between(0.02, 0.5) / cost, cost);
    let background = Some((busy, if draw.one_in(2) { 0.0 } else { busy * draw.between(0.1, 10.0) }));
    Workload { background, ..Workload::new([Resource::new(Kind::Runtime, 1)], [stream], 0.0..LENGTH) }
}

/// A dependency stops for a moment now and then, as for a checkpoint or a collection of garbage.
fn hiccups(draw: &mut Draw) -> Workload {
    let (slots, cost, stall) = (draw.count(2, 50), draw.between(0.002, 0.1), draw.between(0.05, 1.5));
    let mut resource = Resource::new(draw.pick(&[Kind::Wide, Kind::Pool]), slots);
    let mut at = CHANGE;
    while at < LENGTH {
        resource.stall(at..at + stall);
        at += stall + draw.between(5.0, 15.0);
    }
    Workload::new([resource], [Stream::new(draw.between(0.1, 0.7) * slots as f64 / cost, cost)], 0.0..LENGTH)
}

fn hang(draw: &mut Draw) -> Workload {
    let (cost, length) = (draw.between(0.01, 1.0), draw.between(3.0, 60.0));
    let stream = Stream::new(draw.between(5.0, 150.0), cost).sigma(draw.sigma());
    let mut workload = Workload::new([Resource::wide()], [stream], 0.0..LENGTH + length).timeout(120.0);
    workload.resources[0].stall(CHANGE..CHANGE + length);
    workload
}
