//! An axum server on a real PostgreSQL, through sqlx's pool, with and without this crate's layers.
//!
//! `cargo run --release -p lab --bin postgres -- --help` lists the scenarios, the contestants and the
//! options. Progress goes to stderr and Markdown to stdout. PostgreSQL must be installed, but need
//! not be running: the benchmark starts one of its own.
//!
//! Build it for release: in a debug build, the pool does not recover from `restart`.

mod app;
mod cluster;
mod contestants;
mod fault;
mod options;
mod report;
mod scenarios;

use std::{error::Error, io, process::ExitCode};

use load::{Progress, Server};

use cluster::Cluster;
use options::Options;
use report::Report;
use scenarios::Case;

fn main() -> ExitCode {
    load::serve_if_child(|setup, _| contestants::router(setup));
    load::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    match Options::from_args()? {
        Some(options) => Ok(tables(&options)?),
        None => Ok(()),
    }
}

fn tables(options: &Options) -> io::Result<()> {
    let cluster = Cluster::create()?;
    cluster.execute(&app::schema())?;

    let repeats = options.contestants.len() * options.seeds.clone().count();
    let seconds: f64 = options.cases.iter().map(|case| case.scenario.length().as_secs_f64()).sum();
    let mut progress = Progress::new(options.cases.len() * repeats, seconds * repeats as f64);

    let mut report = Report::default();
    for Case { scenario, fault } in &options.cases {
        for contestant in &options.contestants {
            for seed in options.seeds.clone() {
                progress.begin(scenario, contestant, seed);
                let mut setup = scenario.setup(contestant);
                setup.backend = cluster.url();
                let cause = |start| fault.cause(&cluster, start);
                let (run, returned) = load::drive_with(&Server::start(&setup)?, scenario, seed, cause)?;
                progress.end(&run);
                report.add(scenario, contestant, &run, returned);
            }
        }
    }
    report.print();
    Ok(())
}
