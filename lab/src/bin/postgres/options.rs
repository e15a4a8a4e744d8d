//! The command line.

use std::ops::Range;

use lexopt::{Arg, Parser, ValueExt};
use load::Seeds;

use crate::{
    contestants,
    scenarios::{self, Case},
};

const USAGE: &str = "\
usage: cargo run --release -p lab --bin postgres -- [NAME]... [OPTION]...

A NAME is a scenario or a contestant. Of each, all run unless some are named.

  --seeds N       run each pair N times and give the median (1)
  --first-seed N  the first of those seeds (1)";

pub struct Options {
    pub cases: Vec<Case>,
    pub contestants: Vec<&'static str>,
    pub seeds: Range<u64>,
}

impl Options {
    /// `None` after `--help`.
    pub fn from_args() -> Result<Option<Self>, lexopt::Error> {
        let (all_cases, all_contestants) =
            (scenarios::all(), contestants::ALL.map(|contestant| contestant.name));
        let names: Vec<_> = all_cases.iter().map(|case| case.scenario.name.as_str()).collect();
        let help =
            format!("{USAGE}\n\nScenarios: {}\nContestants: {}", names.join(" "), all_contestants.join(" "));

        let (mut cases, mut contestants, mut seeds) = (Vec::new(), Vec::new(), Seeds::default());
        let mut parser = Parser::from_env();
        while let Some(arg) = parser.next()? {
            match arg {
                Arg::Value(name) => {
                    let name = name.string()?;
                    if let Some(case) = all_cases.iter().find(|case| case.scenario.name == name) {
                        cases.push(case.clone());
                    } else if let Some(&contestant) = all_contestants.iter().find(|&&known| known == name) {
                        contestants.push(contestant);
                    } else {
                        return Err(format!("nothing is called `{name}`\n\n{help}").into());
                    }
                }
                Arg::Long("seeds") => seeds.count = parser.value()?.parse()?,
                Arg::Long("first-seed") => seeds.first = parser.value()?.parse()?,
                Arg::Long("help") | Arg::Short('h') => {
                    println!("{help}");
                    return Ok(None);
                }
                _ => return Err(arg.unexpected()),
            }
        }
        Ok(Some(Self {
            cases: if cases.is_empty() { all_cases } else { cases },
            contestants: if contestants.is_empty() { all_contestants.into() } else { contestants },
            seeds: seeds.range()?,
        }))
    }
}
