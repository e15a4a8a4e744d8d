//! Healthy traffic whose response bodies stay open for long. Its callers are patient.

use super::lookalikes::{CHANGE, LENGTH, bottleneck, on_wide, quick};
use super::streamed::{chunks, working_reply};
use super::{Draw, Family};
use crate::workload::{Pace, Reply, Stream, Time, Workload};

pub const FAMILIES: &[Family] = &[
    ("idle-streams", |draw| beside_requests(draw, steady)),
    ("reconnect-storm", |draw| beside_requests(draw, storm)),
    ("idle-and-short-streams", idle_and_short),
    ("working-streams", working),
    ("long-answers", long_answers),
    ("slow-readers", slow_readers),
];

/// About so many bodies are open at once, at the most.
const MOST_OPEN: f64 = 5000.0;

/// Event streams that open at this rate. In some draws they say nothing, and in some the server ends them.
fn idle(draw: &mut Draw, rate: f64, lasts: f64) -> Stream {
    let heartbeat = if draw.one_in(3) { f64::INFINITY } else { draw.between(0.5, 30.0) };
    let reply =
        Reply::Events { lasts: Time::LogNormal(lasts, draw.sigma()), heartbeat, ends: draw.one_in(2) };
    let lead = if draw.one_in(2) { Time::NONE } else { Time::LogNormal(draw.between(0.001, 0.02), 0.5) };
    Stream::waiting(rate, lead).reply(reply)
}

fn steady(draw: &mut Draw) -> Vec<Stream> {
    let lasts = draw.between(1.0, 300.0);
    let rate = draw.between(2.0, MOST_OPEN / lasts.clamp(CHANGE, LENGTH));
    vec![idle(draw, rate, lasts).from(draw.pick(&[0.0, CHANGE]))]
}

/// A few come all the time, and then a great many at once, as when another server has gone.
fn storm(draw: &mut Draw) -> Vec<Stream> {
    let (clients, within, lasts) =
        (draw.between(100.0, MOST_OPEN), draw.between(0.05, 3.0), draw.between(2.0, 300.0));
    let (all, start) = (idle(draw, clients / within, lasts), draw.pick(&[0.0, CHANGE, CHANGE]));
    vec![all.times(draw.between(0.5, 20.0) / all.rate()), all.during(start..start + within)]
}

/// Ordinary requests on a healthy bottleneck, and event streams on their route or on another.
fn beside_requests(draw: &mut Draw, idle: fn(&mut Draw) -> Vec<Stream>) -> Workload {
    let ((resource, full), route) = (bottleneck(draw), draw.pick(&[0, 1]));
    let idle = idle(draw).into_iter().map(|stream| stream.route(route));
    Workload::new([resource], [full.times(draw.load())].into_iter().chain(idle), 0.0..LENGTH)
}

/// Streams that work in their bodies, on a bottleneck that can bear them.
fn working(draw: &mut Draw) -> Workload {
    let (resource, full) = bottleneck(draw);
    let stream = full.times(draw.load()).reply(working_reply(draw, resource.kind));
    Workload::new([resource], [stream], 0.0..LENGTH)
}

/// Those, with idle ones on their route.
fn idle_and_short(draw: &mut Draw) -> Workload {
    let mut workload = working(draw);
    workload.streams.extend(if draw.one_in(2) { steady(draw) } else { storm(draw) });
    workload
}

/// A provider without a limit streams answers that take seconds, beside quick requests.
fn long_answers(draw: &mut Draw) -> Workload {
    let answers = Stream::new(draw.between(1.0, 100.0), draw.between(0.5, 15.0)).sigma(draw.sigma());
    let answers = answers.reply(chunks(draw, Pace::Held)).from(draw.pick(&[0.0, CHANGE]));
    on_wide([answers, quick(draw).route(draw.pick(&[0, 1]))])
}

/// Some or most of a route's clients take seconds to read a body that is ready, or made as they read.
fn slow_readers(draw: &mut Draw) -> Workload {
    let ((resource, full), pace) = (bottleneck(draw), draw.pick(&[Pace::Ready, Pace::Paged]));
    let (all, share) = (full.times(draw.load()).reply(chunks(draw, pace)), draw.between(0.05, 0.95));
    let reading = draw.between(0.5, 30.0).min(MOST_OPEN / (share * all.rate()));
    let (some, start) = (all.times(share), draw.pick(&[0.0, CHANGE]));
    let slow = some.clone().read_pause(reading / all.reply.chunks() as f64).from(start);
    Workload::new([resource], [all.times(1.0 - share), some.during(0.0..start), slow], 0.0..LENGTH)
}
