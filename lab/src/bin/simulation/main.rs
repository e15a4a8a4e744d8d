//! Judges the layer on traffic drawn at random, in virtual time.

mod fronts;
mod groups;
mod report;

use fronts::Choice;
use groups::{GROUPS, Group, Measure, Run};
use lab::score::Outcome;
use lab::simulation;
use lab::simulation::families::{Draw, Family};
use lab::workload::Workload;
use lexopt::prelude::*;
use rayon::prelude::*;
use report::Row;
use std::{cell::OnceCell, error::Error, process::ExitCode};

const USAGE: &str = "\
usage: cargo run --release -p lab --features benchmarks --bin simulation -- [NAME]... [OPTION]...

A NAME is a family of traffic, or one of the groups healthy, partly, mixed, overloads, returns,
tenants, named and streamed.

  --first-seed N  the first seed of each family. The default is where the reporting seeds begin:
                  debug only on seeds below it
  --seeds N       how many seeds of each family
  --series        print each workload, and its run slice by slice

What is judged is --fair for tenants, --named for named and --plain for the rest, unless one is given:

  --plain         ShedLayer::new()
  --fair          that, fair by tenant
  --named         that, with a Bottleneck around each pool's acquire. It is fair if there are tenants
  --timed         the same, with a TimedBottleneck for each pool instead
  --fixed         a fixed limit of the pool's size, with a fair queue. Runs with no pool are left out
  --oracle        the oracle, which is told the bottlenecks
  --bare          the bare service";

/// Nothing is tuned or debugged on seeds from here on.
const REPORTING_SEEDS: u64 = 2_000_000;
const MOST_REQUESTS: f64 = 40_000.0;
const SLICES: f64 = 40.0;

fn main() -> ExitCode {
    lab::report::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    let (mut names, mut first_seed, mut seeds, mut series) = (Vec::new(), REPORTING_SEEDS, None, false);
    let mut choice = None;
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("help") | Short('h') => {
                println!("{USAGE}");
                return Ok(());
            }
            Long("first-seed") => first_seed = parser.value()?.parse()?,
            Long("seeds") => seeds = Some(parser.value()?.parse()?),
            Long("series") => series = true,
            Long(option) if Choice::of(option).is_some() => choice = Choice::of(option),
            Value(name) => names.push(name.string()?),
            _ => return Err(format!("{}\n\n{USAGE}", argument.unexpected()).into()),
        }
    }
    let selects = |name: &String, group: &Group, family: &Family| name == group.name || name == family.0;
    let all = || GROUPS.iter().flat_map(|group| (group.families)().into_iter().map(move |it| (group, it)));
    if let Some(name) = names.iter().find(|name| !all().any(|(group, family)| selects(name, group, &family)))
    {
        return Err(format!("nothing is called `{name}`\n\n{USAGE}").into());
    }
    for group in GROUPS {
        let mut families = (group.families)();
        families.retain(|family| names.is_empty() || names.iter().any(|name| selects(name, group, family)));
        let seeds = first_seed..first_seed + seeds.unwrap_or(group.seeds);
        let runs: Vec<_> =
            families.into_iter().flat_map(|it| seeds.clone().map(move |seed| (it, seed))).collect();
        let choice = choice.unwrap_or(group.front);
        let judged =
            runs.into_par_iter().filter_map(|(family, seed)| judge(group, family, seed, choice, series));
        let judged: Vec<_> = judged.collect();
        for (index, measure) in group.measures.iter().enumerate() {
            group.print(measure, judged.iter().filter_map(|rows| rows[index].as_ref()));
        }
    }
    Ok(())
}

/// Plays one draw, and gives its row for each of the group's measures.
fn judge(group: &Group, family: Family, seed: u64, choice: Choice, series: bool) -> Option<Vec<Option<Row>>> {
    let mut draw = Draw::new(family, seed, MOST_REQUESTS);
    let (workload, bare) = if group.is_healthy {
        let (workload, bare) = draw.healthy(family);
        (workload, bare.into())
    } else {
        (draw.workload(family), OnceCell::new())
    };
    let run = Run { outcome: simulation::run(&workload, choice.front(&workload)?), bare };
    if series {
        print_series(&workload, &run.outcome);
    }
    let row = |&Measure { figure: (_, read), second, .. }: &Measure| {
        let (figure, second) = (read(&run)?, second.and_then(|(_, read)| read(&run)));
        Some(Row { family: family.0, seed, workload: run.outcome.workload.clone(), figure, second })
    };
    Some(group.measures.iter().map(row).collect())
}

fn print_series(workload: &Workload, outcome: &Outcome) {
    println!("{}", report::describe(workload));
    for (from, slice) in outcome.series(workload.end() / SLICES) {
        let [on_time, refused, timed_out] =
            [slice.on_time(), slice.refused(), slice.timed_out()].map(|it| 100.0 * it);
        println!(
            "{from:8.2} s {:6} sent {on_time:5.1}% on time {refused:5.1}% refused {timed_out:5.1}% timed out, \
             delay: median {:.3} s, p99 {:.3} s",
            slice.requests(),
            slice.delay(0.5),
            slice.delay(0.99),
        );
    }
}
