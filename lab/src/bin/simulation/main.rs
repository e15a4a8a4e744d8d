//! Judges `ShedLayer::new()` on traffic drawn at random, in virtual time.

mod report;

use lab::score::Outcome;
use lab::simulation::families::{self, Draw, Family};
use lab::simulation::{self, Front};
use lab::workload::Workload;
use lexopt::prelude::*;
use rayon::prelude::*;
use report::{Group, Row};
use std::{error::Error, process::ExitCode};

const USAGE: &str = "\
usage: cargo run --release -p lab --features benchmarks --bin simulation -- [NAME]... [OPTION]...

A NAME is a family of traffic, or one of the groups healthy, partly, mixed, overloads and returns.

  --first-seed N  the first seed of each family. The default is where the reporting seeds begin:
                  debug only on seeds below it
  --seeds N       how many seeds of each family
  --oracle        judge the oracle, which is told the bottlenecks
  --bare          judge the bare service
  --series        print each workload, and its run slice by slice";

/// Nothing is tuned or debugged on seeds from here on.
const REPORTING_SEEDS: u64 = 2_000_000;
const MOST_REQUESTS: f64 = 40_000.0;
const SLICES: f64 = 40.0;

fn main() -> ExitCode {
    lab::report::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    let (mut names, mut first_seed, mut seeds, mut series) = (Vec::new(), REPORTING_SEEDS, None, false);
    let mut front: fn() -> Front = Front::shed;
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("help") | Short('h') => {
                println!("{USAGE}");
                return Ok(());
            }
            Long("first-seed") => first_seed = parser.value()?.parse()?,
            Long("seeds") => seeds = Some(parser.value()?.parse()?),
            Long("oracle") => front = || Front::Oracle,
            Long("bare") => front = || Front::Bare,
            Long("series") => series = true,
            Value(name) => names.push(name.string()?),
            _ => return Err(format!("{}\n\n{USAGE}", argument.unexpected()).into()),
        }
    }
    let selects = |name: &String, group: Group, family: &Family| name == group.name() || name == family.0;
    let all =
        || Group::ALL.into_iter().flat_map(|group| group.families().into_iter().map(move |it| (group, it)));
    if let Some(name) = names.iter().find(|name| !all().any(|(group, family)| selects(name, group, &family)))
    {
        return Err(format!("nothing is called `{name}`\n\n{USAGE}").into());
    }
    for group in Group::ALL {
        let mut families = group.families();
        families.retain(|family| names.is_empty() || names.iter().any(|name| selects(name, group, family)));
        let seeds = first_seed..first_seed + seeds.unwrap_or(group.seeds());
        let runs: Vec<_> =
            families.into_iter().flat_map(|it| seeds.clone().map(move |seed| (it, seed))).collect();
        let rows = runs.into_par_iter().map(|(family, seed)| judge(group, family, seed, front(), series));
        group.print(&rows.collect::<Vec<_>>());
    }
    Ok(())
}

fn judge(group: Group, family: Family, seed: u64, front: Front, series: bool) -> Row {
    let mut draw = Draw::new(family, seed, MOST_REQUESTS);
    let (workload, bare) = match group {
        Group::Healthy => {
            let (workload, bare) = draw.healthy(family);
            (workload, Some(bare))
        }
        _ => (draw.workload(family), None),
    };
    let outcome = simulation::run(&workload, front);
    let bare = || bare.unwrap_or_else(|| simulation::run(&workload, Front::Bare));
    if series {
        print_series(&workload, &outcome);
    }
    let (figure, second) = match group {
        Group::Healthy => {
            let harm = outcome.harm(&bare());
            (harm.lost, Some(harm.slowed))
        }
        Group::Partly => (outcome.kept(&bare()), None),
        Group::Mixed => {
            let (modest, scored) = (families::modest_routes(&workload), outcome.scored());
            (outcome.goodput(), modest.into_iter().map(|route| scored.route(route).served()).reduce(f64::min))
        }
        Group::Overloads => (outcome.goodput(), None),
        Group::Returns => ((outcome.last_refusal() - families::return_time(&workload)).max(0.0), None),
    };
    Row { family: family.0, seed, workload, figure, second }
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
