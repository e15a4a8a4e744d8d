//! An axum server on a real PostgreSQL, through sqlx's pool or deadpool, with and without this crate's layers.
//!
//! `--help` lists the scenarios, the shedders and the options. Progress goes to stderr and Markdown to
//! stdout. PostgreSQL must be installed, but need not be running: the benchmark starts one of its own.
//!
//! Build it for release: in a debug build, the pool does not recover from `restart`.

mod app;
mod cluster;
mod database;
mod fault;
mod options;
mod report;
mod scenarios;
mod shedders;
mod throughput;

use std::{error::Error, io, process::ExitCode};

use lab::report::Progress;
use lab::socket::{self, Server, Setup};

use cluster::Cluster;
use options::Options;
use report::Report;
use scenarios::Case;

fn main() -> ExitCode {
    socket::serve_if_child(|setup, _| throughput::router(setup).unwrap_or_else(|| shedders::router(setup)));
    lab::report::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    let Some(options) = Options::from_args()? else { return Ok(()) };
    let cluster = Cluster::create()?;
    cluster.execute(&app::schema())?;
    match options.rounds {
        Some(rounds) => Ok(throughput::compare(&cluster, rounds)?),
        None => Ok(tables(&cluster, &options)?),
    }
}

fn tables(cluster: &Cluster, options: &Options) -> io::Result<()> {
    let repeats = options.shedders.len() * options.seeds.clone().count();
    let seconds: f64 = options.cases.iter().map(|case| case.scenario.end()).sum();
    let mut progress = Progress::new(options.cases.len() * repeats, seconds * repeats as f64);

    let mut report = Report::default();
    for Case { scenario, fault } in &options.cases {
        for shedder in &options.shedders {
            for seed in options.seeds.clone() {
                let workload = scenario.clone().seed(seed);
                progress.begin(&workload, shedder);
                let mut setup = Setup::new(&workload, shedder);
                setup.backend = cluster.url();
                let cause = |start| fault.cause(cluster, start);
                let (run, returned) = socket::drive_with(&Server::start(&setup)?, &workload, cause)?;
                progress.end(&run);
                report.add(shedder, &run, returned);
            }
        }
    }
    report.print();
    Ok(())
}
