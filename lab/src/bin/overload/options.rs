//! The command line.

use std::ops::Range;

use lab::{report::Seeds, workload::Workload};
use lexopt::{Arg, Parser, ValueExt};

use crate::{scenarios, shedders};

const USAGE: &str = "\
usage: cargo run --release -p lab --features benchmarks --bin overload -- [NAME]... [OPTION]...

A NAME is a scenario, a group of scenarios, `all` scenarios, or a shedder.
Without any, the groups `overloads` and `healthy` run for `shed`, `none` and the peers.

  --seeds N       run each pair N times and give the median (1)
  --first-seed N  the first of those seeds (1)
  --scale X       multiply the length of every phase by X, from 0.05 to 100 (1)
  --series        also print each run second by second
  --plots         draw the SVG plots in docs/ instead";

pub struct Options {
    pub scenarios: Vec<Workload>,
    pub shedders: Vec<&'static str>,
    pub seeds: Range<u64>,
    pub scale: f64,
    pub series: bool,
    pub plots: bool,
}

impl Options {
    /// `None` after `--help`.
    pub fn from_args() -> Result<Option<Self>, lexopt::Error> {
        let (mut names, mut seeds) = (Vec::new(), Seeds::default());
        let (mut scale, mut series, mut plots) = (1.0, false, false);
        let mut parser = Parser::from_env();
        while let Some(arg) = parser.next()? {
            match arg {
                Arg::Value(name) => names.push(name.string()?),
                Arg::Long("seeds") => seeds.count = parser.value()?.parse()?,
                Arg::Long("first-seed") => seeds.first = parser.value()?.parse()?,
                Arg::Long("scale") => scale = parser.value()?.parse()?,
                Arg::Long("series") => series = true,
                Arg::Long("plots") => plots = true,
                Arg::Long("help") | Arg::Short('h') => {
                    println!("{}", help());
                    return Ok(None);
                }
                _ => return Err(arg.unexpected()),
            }
        }
        if !(0.05..=100.0).contains(&scale) {
            return Err("--scale must be from 0.05 to 100".into());
        }

        let (mut scenarios, mut shedders) = (Vec::new(), Vec::new());
        for name in &names {
            match shedders::ALL.iter().find(|shedder| shedder.name == name) {
                Some(shedder) => shedders.push(shedder.name),
                None => scenarios.extend(select(name)?),
            }
        }
        if scenarios.is_empty() {
            for group in scenarios::DEFAULT {
                scenarios.extend(select(group)?);
            }
        }
        if shedders.is_empty() {
            let defaults = shedders::ALL.iter().filter(|shedder| shedder.default);
            shedders.extend(defaults.map(|shedder| shedder.name));
        }
        let seeds = seeds.range()?;
        Ok(Some(Self { scenarios, shedders, seeds, scale, series, plots }))
    }
}

fn select(name: &str) -> Result<Vec<Workload>, String> {
    let mut chosen = Vec::new();
    for (group, scenarios) in scenarios::groups() {
        let named = |scenario: &Workload| ["all", group, &scenario.name].contains(&name);
        chosen.extend(scenarios.into_iter().filter(named));
    }
    if chosen.is_empty() {
        return Err(format!("nothing is called `{name}`\n\n{}", help()));
    }
    Ok(chosen)
}

fn help() -> String {
    let mut text = format!("{USAGE}\n\nGroups and their scenarios:\n");
    for (group, scenarios) in scenarios::groups() {
        let names: Vec<_> = scenarios.into_iter().map(|scenario| scenario.name).collect();
        text += &format!("  {group:<10} {}\n", names.join(" "));
    }
    let shedders: Vec<_> = shedders::ALL.iter().map(|shedder| shedder.name).collect();
    text + "\nShedders: " + &shedders.join(" ")
}
