//! Idle connections use up a server's descriptors, and then a new client comes.

use crate::burst::{self, PATH};
use crate::report::{Figure, Mark, compare};
use crate::{client::Client, identity::Identity, options::Options, server::cpu_time};
use lab::score::Fate;
use lab::socket::{Server, on_client_core};
use std::{any::Any, io, time::Duration};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};

const LIMIT: u64 = 256;
const IDLE: usize = 1000;
/// The new client comes when all have been opened or refused, or after this long.
const OPENING: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(2);
/// The server's CPU is watched for this long afterwards, with the idle connections still held.
const WATCH: Duration = Duration::from_secs(1);

const TIME_MARK: Mark = Mark::AtMost(1000.0);
const CPU_MARK: Mark = Mark::AtMost(5.0);

#[derive(Clone, Copy)]
enum Idle {
    Silent,
    Shaken,
    Used,
}

const KINDS: [(&str, Idle); 3] = [
    ("silent TCP", Idle::Silent),
    ("a TLS handshake only", Idle::Shaken),
    ("kept alive after one request", Idle::Used),
];

impl Idle {
    async fn open(self, client: Client) -> io::Result<Box<dyn Any>> {
        Ok(match self {
            Self::Silent => Box::new(client.tcp(None).await?),
            Self::Shaken => Box::new(client.tls(None).await?),
            Self::Used => Box::new(client.used(PATH).await?),
        })
    }
}

pub fn run(identity: &Identity, options: &Options) -> io::Result<()> {
    let limit = options.descriptors.unwrap_or(LIMIT);
    for (name, kind) in KINDS {
        compare(&format!("{IDLE} idle connections, {limit} descriptors: {name}"), options, |front, _| {
            let server = front.start(&burst::workload(IDLE), identity, Some(limit))?;
            on_client_core(async |_| trial(&server, Client::new(&server, identity), kind).await)
        })?;
    }
    Ok(())
}

async fn trial(server: &Server, client: Client, kind: Idle) -> io::Result<Vec<Figure>> {
    let (mut opening, mut held, deadline) = (JoinSet::new(), Vec::new(), Instant::now() + OPENING);
    for _ in 0..IDLE {
        opening.spawn_local(kind.open(client.clone()));
    }
    while let Ok(Some(opened)) = timeout_at(deadline, opening.join_next()).await {
        held.extend(opened?);
    }

    let start = Instant::now();
    let is_served = timeout(PATIENCE, client.visit(None, PATH)).await == Ok(Fate::Served);
    let time = if is_served { start.elapsed().as_secs_f64() } else { f64::INFINITY };

    let before = cpu_time(server)?;
    sleep(WATCH).await;
    let cpu = (cpu_time(server)? - before) / WATCH.as_secs_f64();
    Ok(vec![
        Figure::new("the new client's request, ms (- if not served)", 1e3 * time, TIME_MARK),
        Figure::new("the server's CPU afterwards, %", 100.0 * cpu, CPU_MARK),
        Figure::new("idle connections opened before it", held.len() as f64, Mark::None),
    ])
}
