//! A service of any size and speed, for the families that differ only in the shape of their load.

use super::Draw;
use crate::workload::{Arrivals, Kind, Reply, Resource, Stream, Time, Workload};
use std::ops::Range;

/// "On time" is 200 ms, or this many service times if that is longer.
const ON_TIME: f64 = 4.0;
/// How long clients wait, as a multiple of that.
const TIMEOUT: f64 = 5.0;
/// How long the scored part of a run lasts, as a multiple of that.
const LENGTH: f64 = 50.0;

pub struct Service {
    /// Without the main routes' streams.
    pub workload: Workload,
    /// The main routes, which together fill their resources.
    pub routes: Vec<Stream>,
    /// The length of the unscored warm-up, and of what follows.
    pub before: f64,
    pub length: f64,
    bottlenecks: usize,
}

impl Service {
    /// A random service, sized so that `peak` times its capacity fits in the draw's most requests, even
    /// with costs `slowdown` times its usual.
    pub fn draw(draw: &mut Draw, peak: f64, slowdown: f64, kinds: &[Kind]) -> Self {
        let most_slots = draw.most_requests / (LENGTH * ON_TIME * peak * slowdown);
        assert!(most_slots.round() >= 1.0, "not even one slot fits in {} requests", draw.most_requests);
        let (kind, slots, rate, cost, on_time) = loop {
            let (kind, cost, rate) =
                (draw.pick(kinds), draw.between(0.0002, 2.0), draw.between(5.0, 20_000.0));
            let (slots, on_time) =
                ((rate / peak * cost / slowdown).round() as usize, (ON_TIME * cost).max(0.2));
            let fits =
                if kind == Kind::Runtime { slots == 1 && cost <= 0.05 } else { (1..=1000).contains(&slots) };
            if fits && rate * on_time * LENGTH <= draw.most_requests {
                break (kind, slots, rate, cost / slowdown, on_time);
            }
        };
        let count = if draw.one_in(2) { 1 } else { draw.count(2, 49) };
        let bottlenecks =
            if kind != Kind::Runtime && draw.one_in(3) { count.min(draw.count(2, 3)) } else { 1 };
        let (sigma, slots, length) = (draw.sigma(), slots.div_ceil(bottlenecks), LENGTH * on_time);
        let mut routes = Vec::new();
        for resource in 0..bottlenecks {
            let cost = if resource == 0 { cost } else { cost * draw.between(0.3, 1.0) };
            let lead =
                if draw.one_in(4) { (draw.between(0.2, 5.0) * cost).min(on_time / ON_TIME) } else { 0.0 };
            let shares: Vec<_> = (0..count.div_ceil(bottlenecks))
                .map(|_| (draw.between(1.0, 10.0), cost * draw.between(0.5, 1.0)))
                .collect();
            let scale = slots as f64 / shares.iter().map(|(share, cost)| share * cost).sum::<f64>();
            for (share, cost) in shares {
                let stream = Stream::new(share * scale, cost).sigma(sigma).on(resource).route(routes.len());
                routes.push(Stream { lead: Time::LogNormal(lead, sigma), ..stream });
            }
        }
        let before = 0.4 * length;
        let mut workload =
            Workload::new(vec![Resource::new(kind, slots); bottlenecks], [], before..before + length);
        (workload.on_time, workload.timeout) = (on_time, TIMEOUT * on_time);
        // A route on another dependency. There is none on a runtime, which every route shares.
        if kind != Kind::Runtime && draw.one_in(3) {
            let (rate, cost) = (rate * draw.between(0.02, 0.3), on_time / ON_TIME * draw.between(0.01, 1.0));
            workload.resources.push(Resource::wide());
            workload.streams.push(Stream::new(rate, cost).sigma(sigma).on(bottlenecks).route(routes.len()));
        }
        Self { workload, routes, before, length, bottlenecks }
    }

    pub fn bottlenecks(&mut self) -> &mut [Resource] {
        &mut self.workload.resources[..self.bottlenecks]
    }

    pub fn slots(&self) -> usize {
        self.workload.resources[0].at(0.0).slots
    }

    /// The requests a second that fill it.
    pub fn capacity(&self) -> f64 {
        self.routes.iter().map(Stream::rate).sum()
    }

    /// Keeps only the first bottleneck and the time that is spent on it, so that a fixed limit fits.
    pub fn plain(mut self) -> Self {
        self.routes.retain(|route| route.resource == 0);
        self.routes.iter_mut().for_each(|route| route.lead = Time::NONE);
        self.workload.streams.clear();
        self.workload.resources.truncate(1);
        Self { bottlenecks: 1, ..self }
    }

    pub fn reply(mut self, reply: Reply) -> Self {
        self.routes.iter_mut().for_each(|route| route.reply = reply);
        self
    }

    /// Allows for this much more time on a slot in each request: the main routes still just fill their
    /// resources, and the run and its callers' patience grow to match. It comes before any load is added.
    pub fn with_room_for(mut self, extra: f64) -> Self {
        let slots = self.slots() as f64;
        for resource in 0..self.bottlenecks {
            let ours = |route: &Stream| route.resource == resource;
            let rate: f64 = self.routes.iter().filter(|route| ours(route)).map(Stream::rate).sum();
            for route in self.routes.iter_mut().filter(|route| ours(route)) {
                *route = route.times(slots / (slots + rate * extra));
            }
        }
        let dearest = self.routes.iter().map(|route| route.cost.mean()).fold(0.0, f64::max);
        let factor = (ON_TIME * (dearest + extra) / self.workload.on_time).max(1.0);
        self.workload.on_time *= factor;
        self.workload.timeout *= factor;
        let workload = self.workload.scaled(factor);
        Self { workload, before: factor * self.before, length: factor * self.length, ..self }
    }

    /// From this time on, that is what it takes to acquire a free slot.
    pub fn slow_acquire(mut self, from: f64, acquire: Time) -> Self {
        self.bottlenecks().iter_mut().for_each(|resource| resource.slow_acquire(from, acquire));
        self
    }

    /// Adds a stream made from each of the main routes.
    pub fn add(mut self, span: Range<f64>, stream: impl Fn(&Stream) -> Stream) -> Self {
        self.workload.streams.extend(self.routes.iter().map(|route| stream(route).during(span.clone())));
        self
    }

    /// Sets the load during the warm-up.
    pub fn first(self, load: f64) -> Self {
        let span = 0.0..self.before;
        self.add(span, |route| route.times(load))
    }

    /// Adds this load from the end of that on.
    pub fn then(self, load: f64) -> Self {
        self.then_with(|route| route.times(load))
    }

    pub fn then_with(self, stream: impl Fn(&Stream) -> Stream) -> Self {
        let span = self.before..f64::INFINITY;
        self.add(span, stream)
    }

    /// Does without the warm-up.
    pub fn cold(mut self) -> Self {
        (self.before, self.workload.scored) = (0.0, 0.0..self.length);
        self
    }

    /// A warm-up at this load, or in one draw of three none.
    pub fn warm_or_cold(self, draw: &mut Draw, load: f64) -> Self {
        if draw.one_in(3) { self.cold() } else { self.first(load) }
    }

    /// Shares this many clients of a closed loop among the routes, from this time on.
    pub fn closed(self, from: f64, clients: usize) -> Self {
        let (routes, turn) = (self.routes.len(), self.workload.streams.len() / self.routes.len() * clients);
        let arrivals = |route: usize| Arrivals::Closed((clients + (route + turn) % routes) / routes);
        self.add(from..f64::INFINITY, |route| Stream { arrivals: arrivals(route.route), ..route.clone() })
    }
}

/// The same callers, answered at once.
pub fn instant(stream: Stream) -> Stream {
    Stream { lead: Time::NONE, cost: Time::NONE, ..stream }
}
