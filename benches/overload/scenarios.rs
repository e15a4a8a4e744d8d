//! The traffic. Rates are requests a second, costs are mean milliseconds, phases are seconds.

use std::time::Duration;

use load::{Cost, Protocol, Runtime, Scenario, Stream};

pub const CRITICAL: &str = "/critical";
pub const OPTIONAL: &str = "/optional";

const BEFORE: f64 = 3.0;
const SCORED: f64 = 8.0;

/// Long enough for a false alarm to be raised, to do its harm and to be raised again.
const SCORED_LONG: f64 = 20.0;

/// How long a patient caller waits.
const PATIENT: Duration = Duration::from_secs(30);

/// The groups that run when nothing is asked for.
pub const DEFAULT: [&str; 2] = ["overloads", "healthy"];

pub fn groups() -> Vec<(&'static str, Vec<Scenario>)> {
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
    ]
}

fn overloads() -> Vec<Scenario> {
    let pool = |rate, ms| Stream::new(rate, Cost::pool(ms));
    let tiers = |critical, rest| [cpu(critical).path(CRITICAL), cpu(rest)];
    let neighbour = |rate| [pool(rate, 20.0), Stream::new(500.0, Cost::default()).path("/trivial")];
    vec![
        fourfold("cpu", cpu),
        fourfold("io-cpu", |rate| Stream::new(rate, Cost::sleep(10.0).then_cpu(2.0))),
        fourfold("blocking", |rate| Stream::new(rate, Cost::blocking(2.0))),
        fourfold("pool", |rate| pool(rate, 20.0)),
        change("brownout", [pool(400.0, 20.0)], [pool(400.0, 80.0)]).capacity(125.0),
        change("tiers", tiers(100.0, 150.0), tiers(200.0, 1800.0)).capacity(500.0),
        change("neighbour", neighbour(250.0), neighbour(2000.0)).capacity(1000.0),
    ]
}

/// Any refusal in these is an error.
fn healthy() -> Vec<Scenario> {
    let sleep = |rate, ms| Stream::new(rate, Cost::sleep(ms));
    let mix = |fast, slow| [sleep(fast, 2.0).path("/fast"), sleep(slow, 200.0).path("/slow")];
    let hiccups = [Stream::new(200.0, Cost::cpu(1.0)), Stream::even(1.0, Cost::cpu(80.0))];
    vec![
        steady("busy", [cpu(400.0)]),
        steady("hiccups", hiccups.map(|stream| stream.sigma(0.1))),
        Scenario::new("wide").scored(SCORED, [sleep(2000.0, 200.0)]),
        change("slowdown", [sleep(500.0, 20.0)], [sleep(500.0, 200.0)]),
        change("mix", mix(800.0, 200.0), mix(200.0, 800.0)),
    ]
}

/// `cpu` with other handlers and loads. Capacity counts the handler's cost alone, so where tens of
/// thousands of refusals a second take much of the core, no shedder can reach it.
fn sizes() -> Vec<Scenario> {
    let mut scenarios = Vec::new();
    for ms in [0.3, 2.0, 20.0] {
        for times in [2.0, 4.0, 10.0] {
            let stream = |rate| Stream::new(rate, Cost::cpu(ms));
            scenarios.push(surge(&format!("cpu-{ms}ms-{times}x"), 1000.0 / ms, times, stream));
        }
    }
    scenarios
}

/// `cpu` with other servers and clients.
fn variants() -> Vec<Scenario> {
    vec![
        fourfold("cpu-two-workers", cpu).runtime(Runtime::TwoWorkers),
        // On a machine with only two cores, the client takes some of this capacity.
        surge("cpu-two-cores", 1000.0, 4.0, cpu).runtime(Runtime::TwoCores),
        fourfold("cpu-current-thread", cpu).runtime(Runtime::CurrentThread),
        fourfold("cpu-local-set", cpu).runtime(Runtime::LocalSet),
        fourfold("cpu-many-workers", cpu).runtime(Runtime::ManyWorkers),
        fourfold("cpu-post", |rate| cpu(rate).post(1024)),
        fourfold("cpu-http2", |rate| cpu(rate).protocol(Protocol::Http2)),
    ]
}

/// Healthy services whose runtime looks backed up.
fn calm() -> Vec<Scenario> {
    vec![
        steady("closed-loop", [Stream::closed(256, Cost::default())]),
        steady("frozen", [cpu(150.0)]).frozen(),
    ]
}

fn priority() -> Vec<Scenario> {
    // Capacity covers all three tiers, then two, then one.
    let tiers = |each| [CRITICAL, "/important", OPTIONAL].map(|path| cpu(each).path(path));
    let rising = Scenario::new("three-tiers")
        .unscored(BEFORE, tiers(100.0))
        .scored(4.0, tiers(200.0))
        .scored(4.0, tiers(300.0))
        .scored(4.0, tiers(400.0));
    let pool = |rate| Stream::new(rate, Cost::pool(20.0));
    let shared = |flood| [pool(100.0).path(CRITICAL), pool(flood)];
    vec![rising.capacity(500.0), change("critical-pool", shared(150.0), shared(1900.0)).capacity(500.0)]
}

fn recovery() -> Vec<Scenario> {
    let costs = [
        ("recovery-cpu", Cost::cpu(2.0)),
        ("recovery-blocking", Cost::blocking(2.0)),
        ("recovery-pool", Cost::pool(20.0)),
    ];
    costs.map(|(name, cost)| surge_and_recover(name, cost)).into()
}

/// Overloaded pools that give a limiter little to learn from.
fn pools() -> Vec<Scenario> {
    let pool = |rate| Stream::new(rate, Cost::pool(20.0));
    let spread = |rate: f64| (0..50).map(move |route| pool(rate / 50.0).path(format!("/{route:02}")));
    vec![
        change("quiet-routes", spread(250.0), spread(2000.0)).capacity(500.0),
        surge("slow-pool", 20.0, 4.0, |rate| Stream::new(rate, Cost::pool(200.0))).slots(4),
        Scenario::new("cold-pool").scored(SCORED, [pool(2000.0)]).capacity(500.0),
    ]
}

/// Bodies of undeclared length on one HTTP/2 connection, at 2.5 times a pool's capacity. The pools
/// behind large bodies are slower, so that they and not the socket are the bottleneck.
fn bodies() -> Vec<Scenario> {
    let sizes = [
        ("body-1k", 1 << 10, 10, 20.0),
        ("body-20k", 20 << 10, 10, 20.0),
        ("body-128k", 128 << 10, 10, 20.0),
        ("body-1m", 1 << 20, 4, 50.0),
        ("body-5m", 5 << 20, 1, 50.0),
    ];
    let scenario = |(name, bytes, slots, ms): (&str, usize, usize, f64)| {
        let post =
            |rate| Stream::new(rate, Cost::pool(ms)).post(bytes).protocol(Protocol::Http2OneConnection);
        surge(name, slots as f64 * 1000.0 / ms, 2.5, post).slots(slots).limit_streams()
    };
    sizes.map(scenario).into()
}

/// Traffic that a shedder can make worse. Compare its share served and its p99 with those of `none`.
fn harm() -> Vec<Scenario> {
    let patient = |rate, cost| Stream::new(rate, cost).patience(PATIENT);
    let tail =
        [patient(196.0, Cost::sleep(20.0)).label("quick"), patient(4.0, Cost::sleep(3000.0)).label("slow")];
    let post = |rate| patient(rate, Cost::default()).post(16 * 1024);
    let quick_posts = post(40.0).label("quick");
    let slow_posts = post(30.0).upload(Duration::from_millis(500)..Duration::from_secs(4)).label("slow");
    let commits = |rate| [patient(rate, Cost::commit(50.0, 2.0)).sigma(0.0)];
    let importer = |name, cost, capacity: f64| {
        let workers = Stream::closed(64, cost).patience(PATIENT);
        change(name, [patient(capacity / 2.0, cost)], [workers]).capacity(capacity)
    };
    let query = Cost::pool(50.0);
    let burst = Scenario::new("burst")
        .unscored(BEFORE, [patient(100.0, query)])
        .scored(1.0, [Stream::even(500.0, query).patience(PATIENT)]);
    let cheap = || Stream::new(200.0, Cost::cpu(0.5)).path("/cheap");
    let costly = Stream::new(10.0, Cost::cpu(200.0)).path("/costly");
    vec![
        Scenario::new("slow-tail").unscored(BEFORE, tail.clone()).scored(SCORED_LONG, tail),
        Scenario::new("uploads")
            .unscored(BEFORE, [quick_posts.clone()])
            .scored(SCORED_LONG, [quick_posts, slow_posts]),
        change("group-commit", commits(50.0), commits(300.0)),
        importer("importer-pool", query, 200.0),
        importer("importer-cpu", Cost::cpu(10.0), 100.0),
        burst,
        steady("background", [patient(100.0, Cost::cpu(1.0))]).background(Duration::from_millis(500)),
        // The costly route alone asks for two cores, so only the cheap one can be served in full.
        change("costly-route", vec![cheap()], vec![cheap(), costly.unscored()]),
    ]
}

/// Four times a capacity of 500, with half of it before and after.
pub fn surge_and_recover(name: &str, cost: Cost) -> Scenario {
    let at = |rate| [Stream::new(rate, cost)];
    Scenario::new(name)
        .unscored(BEFORE, at(250.0))
        .scored(5.0, at(2000.0))
        .unscored(4.0, at(250.0))
        .capacity(500.0)
}

/// From half of `capacity` to `times` it.
pub fn surge(name: &str, capacity: f64, times: f64, stream: impl Fn(f64) -> Stream) -> Scenario {
    change(name, [stream(capacity / 2.0)], [stream(capacity * times)]).capacity(capacity)
}

fn fourfold(name: &str, stream: impl Fn(f64) -> Stream) -> Scenario {
    surge(name, 500.0, 4.0, stream)
}

fn steady<const N: usize>(name: &str, streams: [Stream; N]) -> Scenario {
    change(name, streams.clone(), streams)
}

fn change<S: IntoIterator<Item = Stream>>(name: &str, before: S, scored: S) -> Scenario {
    Scenario::new(name).unscored(BEFORE, before).scored(SCORED, scored)
}

fn cpu(rate: f64) -> Stream {
    Stream::new(rate, Cost::cpu(2.0))
}
