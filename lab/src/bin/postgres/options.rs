//! The command line.

use std::ops::Range;

use lab::report::Seeds;
use lexopt::{Arg, Parser, ValueExt};

use crate::{
    scenarios::{self, Case},
    shedders,
};

const USAGE: &str = "\
usage: cargo run --release -p lab --features postgres --bin postgres -- [NAME]... [OPTION]...

A NAME is a scenario or a shedder. Unless some are named, all scenarios run, for `none`, `shed`,
`fixed-20` and `timeout-250ms`.

  --seeds N       run each pair N times and give the median (1)
  --first-seed N  the first of those seeds (1)
  --throughput N  instead, compare a healthy pool with a Bottleneck and without, over N rounds of 0.2 s";

pub struct Options {
    pub cases: Vec<Case>,
    pub shedders: Vec<&'static str>,
    pub seeds: Range<u64>,
    /// Those of `--throughput`.
    pub rounds: Option<usize>,
}

impl Options {
    /// `None` after `--help`.
    pub fn from_args() -> Result<Option<Self>, lexopt::Error> {
        let all_cases = scenarios::all();
        let all_shedders: Vec<_> = shedders::ALL.iter().map(|shedder| shedder.name).collect();
        let names: Vec<_> = all_cases.iter().map(|case| case.scenario.name.as_str()).collect();
        let help = format!("{USAGE}\n\nScenarios: {}\nShedders: {}", names.join(" "), all_shedders.join(" "));

        let (mut cases, mut shedders, mut seeds) = (Vec::new(), Vec::new(), Seeds::default());
        let mut rounds = None;
        let mut parser = Parser::from_env();
        while let Some(arg) = parser.next()? {
            match arg {
                Arg::Value(name) => {
                    let name = name.string()?;
                    if let Some(case) = all_cases.iter().find(|case| case.scenario.name == name) {
                        cases.push(case.clone());
                    } else if let Some(&shedder) = all_shedders.iter().find(|&&known| known == name) {
                        shedders.push(shedder);
                    } else {
                        return Err(format!("nothing is called `{name}`\n\n{help}").into());
                    }
                }
                Arg::Long("seeds") => seeds.count = parser.value()?.parse()?,
                Arg::Long("first-seed") => seeds.first = parser.value()?.parse()?,
                Arg::Long("throughput") => rounds = Some(parser.value()?.parse()?),
                Arg::Long("help") | Arg::Short('h') => {
                    println!("{help}");
                    return Ok(None);
                }
                _ => return Err(arg.unexpected()),
            }
        }
        if rounds.is_some_and(|rounds| rounds < 2) {
            return Err("--throughput must be at least 2".into());
        }
        let defaults = shedders::ALL.iter().filter(|shedder| shedder.default).map(|shedder| shedder.name);
        Ok(Some(Self {
            rounds,
            cases: if cases.is_empty() { all_cases } else { cases },
            shedders: if shedders.is_empty() { defaults.collect() } else { shedders },
            seeds: seeds.range()?,
        }))
    }
}
