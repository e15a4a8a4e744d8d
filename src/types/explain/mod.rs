//! Says in a few lines what a snapshot shows.

mod stall;
mod words;

use super::{Reason, Resource, RouteSnapshot, Saturation, Snapshot, User};
use std::time::Duration;
use words::{list, number, percent, rate, time};

/// A rate or a latency is unusual at this many times the usual one.
const UNUSUAL: f64 = 1.5;
/// A cost can include this much of the queue that keeps a bottleneck busy.
const INNER_QUEUE: Duration = Duration::from_millis(100);

type Route<'a> = (&'a String, &'a RouteSnapshot);

impl Snapshot {
    /// A few plain lines for whoever is on call: what is stuck or saturated, its capacity against the demand, the
    /// routes and callers that ask for most of it, and who is being refused. The wording may change.
    ///
    /// ```
    /// let handle = tower_shed::ShedLayer::new().handle();
    /// assert_eq!(handle.snapshot().explain(), "Nothing is saturated, and nothing is being refused. 0 in flight.");
    /// ```
    pub fn explain(&self) -> String {
        let mut lines = self.explain_stall();
        let is_stalled = !lines.is_empty();
        for saturation @ Saturation { resource, queued, queue_wait, .. } in &self.saturated {
            match resource {
                // The usual costs say nothing about who holds it now.
                Resource::Dependency(_) | Resource::Bottleneck(_) if is_stalled => {
                    let (what, wait) = (self.describe_resource(*resource), time(*queue_wait));
                    lines.push(format!(
                        "Held back meanwhile: {queued} requests, the oldest for {wait}, at {what}."
                    ));
                }
                _ => lines.extend(self.explain_saturation(saturation)),
            }
        }
        lines.extend(self.explain_readings());
        lines.extend(self.explain_refusals());
        if lines.is_empty() {
            lines.push(format!(
                "Nothing is saturated, and nothing is being refused. {} in flight.",
                self.in_flight
            ));
        }
        self.explain_switches().map(String::from).chain(lines).collect::<Vec<_>>().join("\n")
    }

    fn explain_switches(&self) -> impl Iterator<Item = &'static str> {
        let switches = [
            (!self.enabled, "The layer is off, and admits everything."),
            (self.enabled && self.observe_only, "The layer only observes, and admits everything."),
            (self.draining, "The layer is draining."),
            (self.lame_duck, "The layer is a lame duck, and fails readiness."),
            (self.forced, "A test has forced the layer's decisions."),
        ];
        switches.into_iter().filter_map(|(is_on, text)| is_on.then_some(text))
    }

    fn describe_resource(&self, resource: Resource) -> String {
        match resource {
            Resource::Runtime => "the CPU, on the async runtime's threads".into(),
            Resource::Dependency(limit) => {
                format!(
                    "something that handlers wait for, such as a pool (the layer lets in {limit} at a time)"
                )
            }
            Resource::FixedLimit(limit) => format!("the fixed limit of {limit}"),
            Resource::Bottleneck(name) => format!("the bottleneck `{name}`"),
            Resource::Handshakes => {
                let cost = self.connections.as_ref().map_or(Duration::ZERO, |it| it.handshake);
                format!("the CPU, by handshakes of {} each", time(cost))
            }
        }
    }

    fn explain_saturation(&self, saturation: &Saturation) -> Vec<String> {
        let Saturation { resource, queued, queue_wait, asked, served, load, routes, callers, .. } =
            saturation;
        let (what, is_listener) = (self.describe_resource(*resource), *resource == Resource::Handshakes);
        let unit = if is_listener { "new connections" } else { "requests" };
        let load = load.map_or(String::new(), |load| {
            format!(". Weighted by cost, that is {} times its capacity", number(load))
        });
        let mut lines = vec![format!(
            "Saturated: {what}. It serves {} {unit} a second and is asked for {}{load}. {queued} wait, the oldest for {}.",
            number(*served),
            number(*asked),
            time(*queue_wait)
        )];
        if !routes.is_empty() {
            lines.push(format!("  Routes: {}.", list(routes.iter().map(|it| self.describe_route(it)), "; ")));
        }
        if !callers.is_empty() {
            let describe =
                |it: &User| describe_user(it, (!is_listener).then(|| time(it.cost) + " of work each"), None);
            let title = if is_listener { "Peers" } else { "Callers" };
            lines.push(format!("  {title}: {}.", list(callers.iter().map(describe), "; ")));
        }
        lines
    }

    fn describe_route(&self, user: &User) -> String {
        let route = self.routes.get(&user.name);
        let usual_rate =
            route.map(|it| it.usual_rate).filter(|&usual| usual > 0.0 && user.asked > UNUSUAL * usual);
        let usual_cost = route
            .and_then(|it| it.base_latency)
            .filter(|usual| user.cost > usual.mul_f64(UNUSUAL) + INNER_QUEUE);
        let usually = usual_cost.map_or(String::new(), |usual| format!(" but usually {}", time(usual)));
        describe_user(user, Some(format!("{} of work each{usually}", time(user.cost))), usual_rate)
    }

    /// The parts without a queue, where they are refusing.
    fn explain_readings(&self) -> Vec<String> {
        let is_refusing = |reason: &str| self.routes.values().any(|it| it.refusal_reasons.contains(&reason));
        let mut lines = Vec::new();
        if is_refusing(Reason::ConcurrencyLimit.as_str()) {
            let mut routes: Vec<_> = self.routes.iter().filter(|it| it.1.in_flight > 0).collect();
            routes.sort_by_key(|it| std::cmp::Reverse(it.1.in_flight));
            let held =
                list(routes.iter().map(|(name, route)| format!("{} by {name}", route.in_flight)), ", ");
            let held = if routes.is_empty() { held } else { format!(": {held}") };
            let limit = match (self.limit, self.ceiling) {
                (Some(limit), ceiling)
                    if ceiling.is_none_or(|it| {
                        it >= limit || self.cost_in_flight.is_some() && it > 2 * self.in_flight
                    }) =>
                {
                    self.describe_resource(Resource::FixedLimit(limit))
                }
                (_, ceiling) => format!("the ceiling of {}", ceiling.unwrap_or_default()),
            };
            lines.push(format!("Full: {limit}, with {} in flight{held}.", self.in_flight));
        }
        if let Some(cpu) = self.cpu.filter(|_| is_refusing(Reason::CpuSaturation.as_str())) {
            lines.push(format!("Saturated: the CPU, at {} of its allowance.", percent(cpu)));
        }
        let gauges = self.gauges.iter().filter(|(name, _)| is_refusing(name));
        lines.extend(
            gauges.map(|(name, &share)| {
                format!("The gauge `{name}` is at {} of its capacity.", percent(share))
            }),
        );
        if let Some(share) = self.ramp_share.filter(|&share| share < 1.0) {
            lines.push(format!("Slow start admits {}.", percent(share)));
        }
        if let Some(connections) = self.connections.as_ref().filter(|it| it.open >= it.limit && it.open > 0) {
            let (open, limit) = (connections.open, connections.limit);
            lines.push(format!("Full: {open} connections are open, and the cap is {limit}. Newcomers need an idle one's place."));
        }
        lines
    }

    fn explain_refusals(&self) -> Option<String> {
        let mut refused: Vec<_> = self.routes.iter().filter(|it| it.1.refused_rate > 0.0).collect();
        refused.sort_by(|a, b| b.1.refused_rate.total_cmp(&a.1.refused_rate));
        let describe = |(name, route): &Route<'_>| {
            format!("{name} {} ({})", rate(route.refused_rate), route.refusal_reasons.join(", "))
        };
        let verb = if self.observe_only { "Would refuse" } else { "Refusing" };
        (!refused.is_empty()).then(|| format!("{verb}: {}.", list(refused.iter().map(describe), "; ")))
    }
}

fn describe_user(user: &User, cost: Option<String>, usual_rate: Option<f64>) -> String {
    let asked =
        rate(user.asked) + &usual_rate.map_or(String::new(), |usual| format!(" but usually {}", rate(usual)));
    let lost = (user.lost > 0.0)
        .then(|| format!("{} refused or given up", percent(user.lost / (user.lost + user.served))));
    let details: Vec<_> = [asked].into_iter().chain(cost).chain(lost).collect();
    let (demand, used) = (percent(user.share_of_demand), percent(user.share_of_use));
    format!("{} is {demand} of the demand and {used} of what is served ({})", user.name, details.join(", "))
}
