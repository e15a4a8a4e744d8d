//! Overload across services, with the client layer and without, in virtual time or on sockets.
//!
//! `--help` lists the scenarios and the options. Markdown goes to stdout.

mod options;
mod report;

use lab::services::{self, CASES, Case, Layers, Scenario, Size};
use options::Options;
use rayon::prelude::*;
use report::Trial;
use std::{error::Error, io, process::ExitCode};

fn main() -> ExitCode {
    services::serve_if_child();
    lab::report::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    let Some(options) = Options::from_args()? else { return Ok(()) };
    let all = options.cases.is_empty();
    for case in if all { CASES } else { &options.cases } {
        let (seeds, trial) = (options.seeds.clone(), |seed| trial(case, seed, &options));
        let trials: io::Result<Vec<_>> = if options.sockets {
            seeds.map(trial).collect()
        } else {
            seeds.into_par_iter().map(trial).collect()
        };
        match trials {
            Err(error) if all && error.kind() == io::ErrorKind::Unsupported => eprintln!("{error}\n"),
            trials => report::print(case, &trials?, options.each),
        }
    }
    Ok(())
}

fn trial(case: &Case, seed: u64, options: &Options) -> io::Result<Trial> {
    let size = if options.sockets { Size::SOCKETS } else { Size::draw(seed) };
    let play = if options.sockets { services::on_sockets } else { services::in_process };
    let scenario = Scenario { sends_deadlines: options.deadlines, ..case.scenario(size, seed) };
    let judge = |layers| {
        let (run, figures) = case.judge(&scenario, &|scenario| play(scenario, layers))?;
        report::warn_of_lag(&run.tasks, layers);
        if options.series && layers == Layers::Both {
            report::print_series(&run.tasks);
        }
        io::Result::Ok(figures)
    };
    Ok(Trial { seed, size, with: judge(Layers::Both)?, without: judge(Layers::ServerOnly)? })
}
