//! New connections flood in, beside requests on established ones and probes. Times are in seconds.

use crate::burst::{self, PATH};
use crate::report::{Figure, Mark, compare};
use crate::server::{Front, cpu_time};
use crate::{client::Client, identity::Identity, options::Options, play::play, pool::Pool};
use lab::score::{Fate, Outcome, TOO_MUCH_LAG};
use lab::socket::{Cost, on_client_core};
use lab::workload::{Kind, Request, Resource, Stream, Workload};
use std::{io, net::Ipv4Addr, ops::Range};

/// The flood lasts for this time. The other traffic begins before it.
const SCORED: Range<f64> = 0.5..5.5;
const TIMEOUT: f64 = 1.0;

const CONNECTIONS: usize = 100;
/// The CPU of a request on one of them, and the share of the core that they take together.
const WORK: f64 = 0.001;
const ESTABLISHED_SHARE: f64 = 0.3;
const PROBE_EVERY: f64 = 0.1;

const PROBER: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
const FIRST_SOURCE: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 1);

const WORK_PATH: &str = "/work";
const PROBE_PATH: &str = "/healthz";

const ESTABLISHED: &str = "established";
const FLOOD: &str = "flood";
const PROBES_APART: &str = "probes apart";
const PROBES_AMONG: &str = "probes among";

/// The server's capacity is measured with so many handshakes, a few at a time.
const CALIBRATION: usize = 600;
const CALIBRATION_STEP: usize = 50;

pub fn run(identity: &Identity, options: &Options) -> io::Result<()> {
    let capacity = calibrate(identity)?;
    let Options { sources, descriptors, key_bits, late_hello, .. } = *options;
    let limit = descriptors.map_or("many".into(), |limit| limit.to_string());
    println!("With RSA {key_bits}, the server's core can serve {capacity:.0} new connections a second.\n");
    for load in &options.loads {
        let title = format!(
            "A flood of {load} times that (sources: {sources}, descriptors: {limit}, hello after {late_hello:?})"
        );
        compare(&title, options, |front, seed| {
            let workload = workload(load * capacity).seed(seed);
            let server = front.start(&workload, identity, descriptors)?;
            let client = Client::new(&server, identity);
            let (outcome, lost) =
                on_client_core(async |sockets| trial(&client, &workload, sockets, options).await)?;
            Ok(figures(&outcome.scored(), lost, capacity))
        })?;
    }
    Ok(())
}

/// The connections, each with a request, that the bare server serves in a second of CPU.
fn calibrate(identity: &Identity) -> io::Result<f64> {
    let workload = burst::workload(CALIBRATION_STEP);
    let server = Front::Bare.start(&workload, identity, None)?;
    let (client, before) = (Client::new(&server, identity), cpu_time(&server)?);
    for _ in 0..CALIBRATION / CALIBRATION_STEP {
        if burst::visit(&client, &workload)?.served() < 1.0 {
            return Err(io::Error::other("the server lost requests while its capacity was measured"));
        }
    }
    Ok(CALIBRATION as f64 / (cpu_time(&server)? - before))
}

fn workload(rate: f64) -> Workload {
    let probes = |label, start| Stream::even(1.0 / PROBE_EVERY, 0.0).route(2).from(start).label(label);
    let streams = [
        Stream::new(ESTABLISHED_SHARE / WORK, WORK).label(ESTABLISHED),
        Stream::new(rate, 0.0).route(1).from(SCORED.start).label(FLOOD),
        probes(PROBES_APART, 0.0),
        probes(PROBES_AMONG, PROBE_EVERY / 4.0),
    ];
    let workload = Workload::new([Resource::new(Kind::Runtime, 1)], streams, SCORED);
    workload.timeout(TIMEOUT).paths([WORK_PATH, PATH, PROBE_PATH])
}

/// Also gives the number of established connections that were lost.
async fn trial(
    client: &Client,
    workload: &Workload,
    sockets: usize,
    &Options { sources, late_hello, .. }: &Options,
) -> io::Result<(Outcome, usize)> {
    let pool = Pool::open(client, WORK_PATH, CONNECTIONS).await?;
    let send = |request: Request| {
        let (mut client, pool, cost) = (client.clone(), pool.clone(), Cost::of(workload, &request));
        let label = workload.streams[request.stream].label;
        if label == Some(FLOOD) {
            client.hello_delay = late_hello;
        }
        let offset = (request.serial % usize::from(sources)) as u32;
        let source = (sources > 1).then(|| Ipv4Addr::from_bits(FIRST_SOURCE.to_bits() + offset));
        async move {
            match label {
                Some(ESTABLISHED) => pool.get(cost).await,
                Some(PROBES_APART) => client.visit(Some(PROBER), PROBE_PATH).await,
                Some(PROBES_AMONG) => client.visit(source, PROBE_PATH).await,
                _ => client.visit(source, PATH).await,
            }
        }
    };
    let outcome = play(workload, sockets.saturating_sub(CONNECTIONS), send).await;
    Ok((outcome, pool.lost.get()))
}

fn figures(outcome: &Outcome, lost: usize, capacity: f64) -> Vec<Figure> {
    let (established, flood) = (outcome.class(ESTABLISHED), outcome.class(FLOOD));
    // What ends after the flood has had the whole core, so it is left out.
    let completed = |class| outcome.class(class).count(|it| it.is_served() && it.ended < SCORED.end);
    let completed: usize = [FLOOD, PROBES_APART, PROBES_AMONG].map(completed).iter().sum();
    let allowed = capacity * (1.0 - ESTABLISHED_SHARE) * (SCORED.end - SCORED.start);
    let served = |class| 100.0 * outcome.class(class).served();
    vec![
        Figure::new("established requests on time, %", 100.0 * established.on_time(), Mark::AtLeast(99.0)),
        Figure::new("established requests with a 503, %", 100.0 * established.refused(), Mark::None),
        Figure::new("p99 delay of those served, ms", 1e3 * established.delay(0.99), Mark::None),
        Figure::new("established connections lost", lost as f64, Mark::None),
        Figure::new(
            "new connections served, % of what the CPU allows",
            100.0 * completed as f64 / allowed,
            Mark::AtLeast(80.0),
        ),
        Figure::new("new connections with a 503", flood.count(|it| it.is_refused()) as f64, Mark::None),
        Figure::new("probes from their own address served, %", served(PROBES_APART), Mark::Above(50.0)),
        Figure::new("probes from the flood's addresses served, %", served(PROBES_AMONG), Mark::None),
        Figure::new("the client's p99 lag, ms", 1e3 * outcome.client_lag(), Mark::AtMost(1e3 * TOO_MUCH_LAG)),
        Figure::new(
            "connections that it could not open",
            outcome.count_of(Fate::Unsent) as f64,
            Mark::AtMost(0.0),
        ),
    ]
}
