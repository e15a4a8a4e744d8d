//! The named workloads that are played on sockets. Rates are requests a second, and times are seconds.

use lab::workload::{
    Caller, FLOOD, Host, Kind, Pace, Protocol, QUIET, Reply, Resource, Runtime, Stream, TRIVIAL, Time,
    Workload,
};
use tower_shed::Priority;

const BEFORE: f64 = 3.0;
const SCORED: f64 = 8.0;

/// Long enough for a false alarm to be raised, to do its harm and to be raised again.
const SCORED_LONG: f64 = 20.0;

/// How long a patient caller waits.
const PATIENT: f64 = 30.0;

/// The groups that run when nothing is asked for.
pub const DEFAULT: [&str; 2] = ["overloads", "healthy"];

pub fn groups() -> Vec<(&'static str, Vec<Workload>)> {
    vec![
        ("overloads", overloads()),
        ("healthy", healthy()),
        ("sizes", sizes()),
        ("variants", variants()),
        ("calm", calm()),
        ("priority", priority()),
        ("recovery", recovery()),
        ("pools", pools()),
        ("harm", harm()),
        ("bodies", bodies()),
        ("tenants", tenants()),
        ("hashing", hashing()),
        ("streamed", streamed()),
    ]
}

fn overloads() -> Vec<Workload> {
    let tiers = |critical, rest| [cpu(rest), cpu(critical).route(1).tier(Priority::Critical)];
    let neighbour = |rate| [query(rate), Stream::new(500.0, TRIVIAL).on(1).route(1)];
    vec![
        fourfold("cpu"),
        each_stream(fourfold("io-cpu"), |stream| stream.lead(Time::LogNormal(0.01, 0.5))),
        surge("blocking", blocking(), 0.002, 4.0),
        surge("pool", pool(), 0.02, 4.0),
        change("brownout", [pool()], [query(400.0)], [Stream::new(400.0, 0.08)]),
        change("tiers", [core()], tiers(100.0, 150.0), tiers(200.0, 1800.0)).paths(["/", "/critical"]),
        change("neighbour", [pool(), Resource::wide()], neighbour(250.0), neighbour(2000.0))
            .paths(["/", "/trivial"]),
    ]
}

/// Any refusal in these is an error.
fn healthy() -> Vec<Workload> {
    let mix = |fast, slow| [Stream::new(fast, 0.002), Stream::new(slow, 0.2).route(1)];
    let hiccups = [Stream::new(200.0, 0.001), Stream::even(1.0, 0.08)];
    vec![
        steady("busy", core(), [cpu(400.0)]),
        steady("hiccups", core(), hiccups.map(|stream| stream.sigma(0.1))),
        Workload::named("wide", [Resource::wide()]).scored_phase(SCORED, [Stream::new(2000.0, 0.2)]),
        change("slowdown", [Resource::wide()], [Stream::new(500.0, 0.02)], [Stream::new(500.0, 0.2)]),
        change("mix", [Resource::wide()], mix(800.0, 200.0), mix(200.0, 800.0)).paths(["/fast", "/slow"]),
    ]
}

/// `cpu` with other handlers and loads. Capacity counts the handler's cost alone, so where tens of
/// thousands of refusals a second take much of the core, no shedder can reach it.
fn sizes() -> Vec<Workload> {
    let loads = |ms: f64| {
        [2.0, 4.0, 10.0].map(|times| surge(&format!("cpu-{ms}ms-{times}x"), core(), ms / 1e3, times))
    };
    [0.3, 2.0, 20.0].into_iter().flat_map(loads).collect()
}

/// `cpu` with other servers and clients.
fn variants() -> Vec<Workload> {
    let on = |runtime| Host { runtime, ..Host::default() };
    vec![
        fourfold("cpu-two-workers").host(on(Runtime::TwoWorkers)),
        // On a machine with only two cores, the client takes some of this capacity.
        surge("cpu-two-cores", Resource::new(Kind::Runtime, 2), 0.002, 4.0).host(on(Runtime::TwoCores)),
        fourfold("cpu-current-thread").host(on(Runtime::CurrentThread)),
        fourfold("cpu-local-set").host(on(Runtime::LocalSet)),
        fourfold("cpu-many-workers").host(on(Runtime::ManyWorkers)),
        each_stream(fourfold("cpu-post"), |stream| stream.post(1024)),
        each_stream(fourfold("cpu-http2"), |stream| stream.protocol(Protocol::Http2)),
    ]
}

/// Healthy services whose runtime looks backed up.
fn calm() -> Vec<Workload> {
    vec![
        steady("closed-loop", Resource::wide(), [Stream::closed(256, TRIVIAL)]),
        steady("frozen", core(), [cpu(150.0)]).host(Host { frozen: true, ..Host::default() }),
    ]
}

fn priority() -> Vec<Workload> {
    // Capacity covers all three tiers, then two, then one.
    let tiers = |each| {
        [cpu(each).tier(Priority::Critical), cpu(each).route(1), cpu(each).route(2).tier(Priority::Optional)]
    };
    let rising = Workload::named("three-tiers", [core()])
        .paths(["/critical", "/important", "/optional"])
        .unscored_phase(BEFORE, tiers(100.0))
        .scored_phase(4.0, tiers(200.0))
        .scored_phase(4.0, tiers(300.0))
        .scored_phase(4.0, tiers(400.0));
    let shared = |flood| [query(flood), query(100.0).route(1).tier(Priority::Critical)];
    vec![rising, change("critical-pool", [pool()], shared(150.0), shared(1900.0)).paths(["/", "/critical"])]
}

fn recovery() -> Vec<Workload> {
    vec![
        surge_and_recover("recovery-cpu", core(), 0.002),
        surge_and_recover("recovery-blocking", blocking(), 0.002),
        surge_and_recover("recovery-pool", pool(), 0.02),
    ]
}

/// Overloaded pools that give a limiter little to learn from.
fn pools() -> Vec<Workload> {
    let spread = |rate: f64| (0..50).map(move |route| query(rate / 50.0).route(route));
    vec![
        change("quiet-routes", [pool()], spread(250.0), spread(2000.0)),
        surge("slow-pool", Resource::pool(4), 0.2, 4.0),
        Workload::named("cold-pool", [pool()]).scored_phase(SCORED, [query(2000.0)]),
    ]
}

/// Bodies of undeclared length on one HTTP/2 connection, at 2.5 times a pool's capacity. The pools
/// behind large bodies are slower, so that they and not the socket are the bottleneck.
fn bodies() -> Vec<Workload> {
    let sizes = [
        ("body-1k", 1 << 10, 10, 0.02),
        ("body-20k", 20 << 10, 10, 0.02),
        ("body-128k", 128 << 10, 10, 0.02),
        ("body-1m", 1 << 20, 4, 0.05),
        ("body-5m", 5 << 20, 1, 0.05),
    ];
    let scenario = |(name, bytes, slots, cost)| {
        let surge = surge(name, Resource::pool(slots), cost, 2.5);
        each_stream(surge, |stream| stream.post(bytes).protocol(Protocol::Http2OneConnection))
            .host(Host { limits_streams: true, ..Host::default() })
    };
    sizes.map(scenario).into()
}

/// Ten times capacity on one route, beside four tenants that each use a tenth of it.
fn tenants() -> Vec<Workload> {
    // A flood is a caller, its load, and how many times the usual its requests cost.
    let scenario = |name, resource: Resource, cost: f64, floods: &[(Caller, f64, f64)]| {
        let full = resource.capacity(0.0) / cost;
        let quiet =
            (0..4).map(|tenant| Stream::new(0.1 * full, cost).caller(Caller::Tenant(tenant)).label(QUIET));
        let flood = |&(caller, load, dearness): &(Caller, f64, f64)| {
            Stream::new(load * full / dearness, cost * dearness).caller(caller).label(FLOOD)
        };
        change(name, [resource], quiet.clone(), quiet.chain(floods.iter().map(flood)))
    };
    let [first, second, third] = [4, 5, 6].map(Caller::Tenant);
    vec![
        scenario("tenant-pool", pool(), 0.04, &[(first, 10.0, 1.0)]),
        scenario("dear-tenant-pool", pool(), 0.005, &[(first, 10.0, 20.0)]),
        scenario("fresh-keys-pool", pool(), 0.04, &[(Caller::Fresh, 10.0, 1.0)]),
        scenario(
            "three-tenants-pool",
            pool(),
            0.02,
            &[(first, 2.0, 1.0), (second, 3.0, 2.0), (third, 5.0, 5.0)],
        ),
        scenario("tenant-cpu", core(), 0.005, &[(first, 10.0, 1.0)]),
        scenario("dear-tenant-cpu", core(), 0.002, &[(first, 10.0, 10.0)]),
    ]
}

/// Logins that hash in `spawn_blocking`, at five times capacity from cold. Goodput is theirs alone.
fn hashing() -> Vec<Workload> {
    let logins = Stream::new(200.0, 0.025).sigma(0.1);
    let other = Stream::new(200.0, 0.005).on(1).route(1).unscored();
    let flood =
        Workload::named("logins", [blocking(), Resource::wide()]).scored_phase(SCORED, [logins, other]);
    vec![flood.paths(["/login", "/other"])]
}

/// Three times capacity, with all of the work done after the response's head.
fn streamed() -> Vec<Workload> {
    let scenario = |(name, resource, cost, pace)| {
        each_stream(surge(name, resource, cost, 3.0), |stream| stream.reply(Reply::Chunks(5, pace)))
    };
    let kinds = [
        ("streamed-pool", pool(), 0.05, Pace::Held),
        ("streamed-pages", pool(), 0.05, Pace::Paged),
        ("streamed-blocking", blocking(), 0.01, Pace::Paged),
        ("streamed-cpu", core(), 0.01, Pace::Paged),
        ("streamed-yielding", core(), 0.01, Pace::Yielding),
    ];
    kinds.map(scenario).into()
}

/// Traffic that a shedder can make worse. Compare its share served and its p99 with those of `none`.
fn harm() -> Vec<Workload> {
    let patient = |rate, cost| Stream::new(rate, cost).patience(PATIENT);
    let long = |name, before: &[Stream], scored: &[Stream]| {
        Workload::named(name, [Resource::wide()])
            .unscored_phase(BEFORE, before.to_vec())
            .scored_phase(SCORED_LONG, scored.to_vec())
    };
    let tail = [patient(196.0, 0.02).label("quick"), patient(4.0, 3.0).label("slow")];
    let posts = [
        patient(40.0, TRIVIAL).post(16 << 10).label("quick"),
        patient(30.0, TRIVIAL).upload(16 << 10, Time::Uniform(0.5, 4.0)).label("slow"),
    ];
    let commits = |rate| [patient(rate, 0.002).sigma(0.0)];
    let importer = |name, resource: Resource, cost| {
        let before = [patient(resource.capacity(0.0) / cost / 2.0, cost)];
        change(name, [resource], before, [Stream::closed(64, cost).patience(PATIENT)])
    };
    let burst = Workload::named("burst", [pool()])
        .unscored_phase(BEFORE, [patient(100.0, 0.05)])
        .scored_phase(1.0, [Stream::even(500.0, 0.05).patience(PATIENT)]);
    let cheap = || Stream::new(200.0, 0.0005);
    // It alone asks for two cores, so only the cheap route can be served in full.
    let costly = Stream::new(10.0, 0.2).route(1).unscored();
    vec![
        long("slow-tail", &tail, &tail),
        long("uploads", &posts[..1], &posts),
        change("group-commit", [Resource::new(Kind::Batch(0.05), 1)], commits(50.0), commits(300.0)),
        importer("importer-pool", pool(), 0.05),
        importer("importer-cpu", core(), 0.01),
        burst,
        Workload { background: Some((0.5, 0.0)), ..steady("background", core(), [patient(100.0, 0.001)]) },
        change("costly-route", [core()], [cheap()], [cheap(), costly]).paths(["/cheap", "/costly"]),
    ]
}

/// Four times the resource's capacity, with half of it before and after.
pub fn surge_and_recover(name: &str, resource: Resource, cost: f64) -> Workload {
    let full = Stream::new(resource.capacity(0.0) / cost, cost);
    Workload::named(name, [resource])
        .unscored_phase(BEFORE, [full.times(0.5)])
        .scored_phase(5.0, [full.times(4.0)])
        .unscored_phase(4.0, [full.times(0.5)])
}

/// From half of the resource's capacity to `times` it.
pub fn surge(name: &str, resource: Resource, cost: f64, times: f64) -> Workload {
    let full = Stream::new(resource.capacity(0.0) / cost, cost);
    change(name, [resource], [full.times(0.5)], [full.times(times)])
}

fn fourfold(name: &str) -> Workload {
    surge(name, core(), 0.002, 4.0)
}

fn steady<const N: usize>(name: &str, resource: Resource, streams: [Stream; N]) -> Workload {
    change(name, [resource], streams.clone(), streams)
}

fn change(
    name: &str,
    resources: impl IntoIterator<Item = Resource>,
    before: impl IntoIterator<Item = Stream>,
    scored: impl IntoIterator<Item = Stream>,
) -> Workload {
    Workload::named(name, resources).unscored_phase(BEFORE, before).scored_phase(SCORED, scored)
}

fn each_stream(workload: Workload, edit: impl Fn(Stream) -> Stream) -> Workload {
    Workload { streams: workload.streams.into_iter().map(edit).collect(), ..workload }
}

/// The runtime's worker, on one core.
pub fn core() -> Resource {
    Resource::new(Kind::Runtime, 1)
}

/// `spawn_blocking`, on one core.
fn blocking() -> Resource {
    Resource::new(Kind::Shared, 1)
}

fn pool() -> Resource {
    Resource::pool(10)
}

/// 500 a second fill [`core`].
fn cpu(rate: f64) -> Stream {
    Stream::new(rate, 0.002)
}

/// 500 a second fill [`pool`].
fn query(rate: f64) -> Stream {
    Stream::new(rate, 0.02)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn every_scenario_can_be_played_and_has_a_name_of_its_own() {
        let mut names: BTreeSet<String> = groups().into_iter().map(|(group, _)| group.into()).collect();
        for scenario in groups().into_iter().flat_map(|(_, scenarios)| scenarios) {
            lab::socket::check(&scenario).unwrap();
            assert!(names.insert(scenario.name.clone()), "{}", scenario.name);
        }
    }
}
