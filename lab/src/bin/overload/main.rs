//! This crate and its peers under overload and under healthy traffic, on real sockets.
//!
//! `--help` lists the scenarios, the shedders and the options. Progress goes to stderr and Markdown
//! to stdout.

mod options;
mod plots;
mod report;
mod scenarios;
mod shedders;

use std::{error::Error, io, process::ExitCode};

use lab::{report::Progress, workload::Workload};

use options::Options;
use report::Report;

fn main() -> ExitCode {
    lab::socket::serve_if_child(shedders::wrap);
    lab::report::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    match Options::from_args()? {
        Some(options) if options.plots => plots::draw(options.scale, options.seeds.start),
        Some(options) => Ok(tables(options)?),
        None => Ok(()),
    }
}

fn tables(options: Options) -> io::Result<()> {
    let scaled = |scenario: Workload| scenario.scaled(options.scale);
    let scenarios: Vec<_> = options.scenarios.into_iter().map(scaled).collect();
    let repeats = options.shedders.len() * options.seeds.clone().count();
    let seconds: f64 = scenarios.iter().map(Workload::end).sum();
    let mut progress = Progress::new(scenarios.len() * repeats, seconds * repeats as f64);

    let mut report = Report::new(options.series);
    for scenario in &scenarios {
        for shedder in &options.shedders {
            for seed in options.seeds.clone() {
                report.add(shedder, &progress.run(&scenario.clone().seed(seed), shedder)?);
            }
        }
    }
    report.print();
    Ok(())
}
