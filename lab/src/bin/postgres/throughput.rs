//! What a `Bottleneck` takes from a healthy pool's throughput.
//!
//! One server has the same pool on two routes, and wraps its acquire on one of them. A closed loop
//! sends queries that do not sleep to each in turn. Many short rounds cancel the machine's drift, and
//! one process leaves no difference but the wrapper.

use std::io;

use axum::Router;
use lab::report::table;
use lab::score::{Outcome, Record};
use lab::socket::{self, Server, Setup};
use lab::workload::{Resource, Stream, Workload};
use tower_shed::ShedLayer;

use crate::{
    app,
    cluster::Cluster,
    database::{Database, POOL_SIZE},
};

/// The name of a pool's server, and how to make that pool.
type Contestant = (&'static str, fn(&str) -> Database);

const POOLS: [Contestant; 2] = [("both-sqlx", Database::sqlx), ("both-deadpool", Database::deadpool)];
/// With the first nobody waits, and with the second there is always a short queue.
const CLIENTS: [usize; 2] = [POOL_SIZE / 2, 4 * POOL_SIZE];

const PLAIN: usize = 0;
const NAMED: usize = 1;
const PLAIN_PREFIX: &str = "/plain";
const PLAIN_READS: &str = "/plain/reads";
const NAMED_PREFIX: &str = "/named";
const NAMED_READS: &str = "/named/reads";
/// The routes that a round takes in turn. A steady drift favours neither.
const ROUND: [usize; 4] = [PLAIN, NAMED, NAMED, PLAIN];
/// The seconds of each turn, and of each route's warm-up.
const TURN: f64 = 0.05;
const WARM_UP: f64 = 0.5;
/// So many standard errors hold the mean 95 times in 100.
const CONFIDENCE: f64 = 1.96;

/// The server's router, if `setup` names one of these pools.
pub fn router(setup: &Setup) -> Option<Router> {
    let database = POOLS.iter().find(|(name, _)| *name == setup.shedder)?.1(&setup.backend);
    // Both are nested, so that both pay for that.
    let plain = Router::new().nest(PLAIN_PREFIX, app::router(database.clone()));
    Some(plain.nest(NAMED_PREFIX, app::router(database.named())).layer(ShedLayer::new()))
}

pub fn compare(cluster: &Cluster, rounds: usize) -> io::Result<()> {
    let mut rows = Vec::new();
    for ((pool, _), clients) in POOLS.into_iter().flat_map(|pool| CLIENTS.map(|clients| (pool, clients))) {
        let workload = workload(clients, rounds);
        eprintln!("{pool}, {clients} clients: {:.0} s", workload.end());
        let mut setup = Setup::new(&workload, pool);
        setup.backend = cluster.url();
        let run = socket::drive(&Server::start(&setup)?, &workload)?;
        rows.push([vec![pool.into(), clients.to_string()], cells(&run, rounds)].concat());
    }
    let columns =
        ["pool", "clients", "plain, a second", "named, a second", "change, %", "95% within", "not served"];
    table("Throughput of a healthy pool, with a Bottleneck and without", &columns, &rows);
    Ok(())
}

fn workload(clients: usize, rounds: usize) -> Workload {
    let turn = |route| [Stream::closed(clients, 0.0).route(route)];
    let warm = Workload::named("throughput", [Resource::pool(POOL_SIZE)])
        .paths([PLAIN_READS, NAMED_READS])
        .unscored_phase(WARM_UP, turn(NAMED))
        .unscored_phase(WARM_UP, turn(PLAIN));
    ROUND.repeat(rounds).into_iter().fold(warm, |workload, route| workload.scored_phase(TURN, turn(route)))
}

fn cells(run: &Outcome, rounds: usize) -> Vec<String> {
    let (scored, length) = (run.scored(), TURN * ROUND.len() as f64);
    let rate = |part: &Outcome, route, seconds: f64| {
        part.route(route).count(Record::is_served) as f64 / (seconds / 2.0)
    };
    let [plain, named] = [PLAIN, NAMED].map(|route| rate(&scored, route, length * rounds as f64));
    let difference = |round: usize| {
        let start = run.workload.scored.start + round as f64 * length;
        let round = scored.during(start..start + length);
        (rate(&round, NAMED, length) - rate(&round, PLAIN, length)) / plain
    };
    let change = named / plain - 1.0;
    let squares: f64 = (0..rounds).map(|round| (difference(round) - change).powi(2)).sum();
    let error = (squares / (rounds * (rounds - 1)) as f64).sqrt();
    vec![
        format!("{plain:.0}"),
        format!("{named:.0}"),
        format!("{:+.2}", 100.0 * change),
        format!("{:.2}", 100.0 * CONFIDENCE * error),
        scored.count(|record| !record.is_served()).to_string(),
    ]
}
