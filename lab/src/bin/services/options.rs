//! The command line.

use lab::report::Seeds;
use lab::services::{CASES, Case};
use lexopt::prelude::*;
use std::{error::Error, ops::Range};

const USAGE: &str = "\
usage: cargo run --release -p lab --features benchmarks --bin services -- [SCENARIO]... [OPTION]...

Plays each scenario with ClientLayer and trust_callers, and without. All services have ShedLayer.

  --sockets       on loopback, with a process for each service, instead of in virtual time
  --first-seed N  the first seed, 1 by default
  --seeds N       how many: 8 by default, or 1 on sockets. In virtual time each draws a size and a speed
  --no-deadlines  the driver does not say how long it will wait
  --each          a table for each seed too
  --series        each run with the layers, second by second

Scenarios, all of them by default:";

const VIRTUAL_SEEDS: u32 = 8;

pub struct Options {
    /// Empty if none was named.
    pub cases: Vec<Case>,
    pub seeds: Range<u64>,
    pub sockets: bool,
    pub deadlines: bool,
    pub each: bool,
    pub series: bool,
}

impl Options {
    /// `None` if it only had to print the usage.
    pub fn from_args() -> Result<Option<Self>, Box<dyn Error>> {
        let (mut cases, mut seeds, mut count) = (Vec::new(), Seeds::default(), None);
        let (mut sockets, mut each, mut series, mut deadlines) = (false, false, false, true);
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("help") | Short('h') => {
                    println!("{}", usage());
                    return Ok(None);
                }
                Long("sockets") => sockets = true,
                Long("first-seed") => seeds.first = parser.value()?.parse()?,
                Long("seeds") => count = Some(parser.value()?.parse()?),
                Long("no-deadlines") => deadlines = false,
                Long("each") => each = true,
                Long("series") => series = true,
                Value(name) => {
                    let name = name.string()?;
                    let unknown = || format!("nothing is called `{name}`\n\n{}", usage());
                    cases.push(Case::named(&name).ok_or_else(unknown)?);
                }
                _ => return Err(format!("{}\n\n{}", argument.unexpected(), usage()).into()),
            }
        }
        seeds.count = count.unwrap_or(if sockets { seeds.count } else { VIRTUAL_SEEDS });
        Ok(Some(Self { cases, seeds: seeds.range()?, sockets, deadlines, each, series }))
    }
}

fn usage() -> String {
    CASES.iter().fold(USAGE.into(), |usage, case| format!("{usage}\n  {:15}  {}", case.name, case.about))
}
