//! The command line.

use crate::server::Front;
use lab::report::Seeds;
use lexopt::prelude::*;
use std::{error::Error, ops::Range, time::Duration};

const USAGE: &str = "\
usage: cargo run --release -p lab --features benchmarks --bin connections -- [SCENARIO]... [OPTION]...

Plays each scenario on loopback against a TLS server with ShedLayer, on a plain TcpListener (bare)
and on shed.listener. Needs openssl, to make a key.

  --load X         the flood, in multiples of the handshakes that the server can do: 4 and 10 by default
  --sources N      spreads the flood over so many addresses in 127.0.0.0/8, 1 by default
  --late-hello MS  the flood's clients wait so long between connecting and their TLS hello
  --descriptors N  the server's limit: 256 in `descriptors`, and as high as it may be in the others
  --key-bits N     the size of the server's RSA key: 2048, 3072 (the default) or 4096
  --no-bare        leaves the bare server out
  --first-seed N   the first seed, 1 by default
  --seeds N        how many, 1 by default. A table has their medians

Scenarios, all of them by default:
  flood            new connections, beside requests on established ones and probes
  descriptors      idle connections use up the server's descriptors, and then a new client comes
  burst            2,000 patient clients connect at once";

const LOADS: [f64; 2] = [4.0, 10.0];
const MOST_LOAD: f64 = 100.0;
const KEY_BITS: u32 = 3072;

#[derive(Clone, Copy)]
pub enum Scenario {
    Flood,
    Descriptors,
    Burst,
}

const SCENARIOS: [(&str, Scenario); 3] =
    [("flood", Scenario::Flood), ("descriptors", Scenario::Descriptors), ("burst", Scenario::Burst)];

pub struct Options {
    pub scenarios: Vec<Scenario>,
    pub fronts: &'static [Front],
    pub loads: Vec<f64>,
    pub sources: u16,
    pub late_hello: Duration,
    pub descriptors: Option<u64>,
    pub key_bits: u32,
    pub seeds: Range<u64>,
}

impl Options {
    /// `None` if it only had to print the usage.
    pub fn from_args() -> Result<Option<Self>, Box<dyn Error>> {
        let (mut scenarios, mut loads, mut seeds) = (Vec::new(), Vec::new(), Seeds::default());
        let (mut sources, mut descriptors, mut key_bits) = (1, None, KEY_BITS);
        let (mut fronts, mut late_hello) = (&Front::ALL[..], Duration::ZERO);
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("help") | Short('h') => {
                    println!("{USAGE}");
                    return Ok(None);
                }
                Long("load") => loads.push(parser.value()?.parse()?),
                Long("sources") => sources = parser.value()?.parse()?,
                Long("late-hello") => late_hello = Duration::from_millis(parser.value()?.parse()?),
                Long("descriptors") => descriptors = Some(parser.value()?.parse()?),
                Long("key-bits") => key_bits = parser.value()?.parse()?,
                Long("no-bare") => fronts = &[Front::Listener],
                Long("first-seed") => seeds.first = parser.value()?.parse()?,
                Long("seeds") => seeds.count = parser.value()?.parse()?,
                Value(name) => {
                    let found = SCENARIOS.iter().find(|(known, _)| name == *known);
                    let unknown = || format!("nothing is called `{}`\n\n{USAGE}", name.display());
                    scenarios.push(found.ok_or_else(unknown)?.1);
                }
                _ => return Err(format!("{}\n\n{USAGE}", argument.unexpected()).into()),
            }
        }
        if !loads.iter().all(|&load| load > 0.0 && load <= MOST_LOAD) {
            return Err(format!("--load must be above 0, and at most {MOST_LOAD}").into());
        }
        if sources == 0 {
            return Err("--sources must be at least 1".into());
        }
        if scenarios.is_empty() {
            scenarios.extend(SCENARIOS.map(|(_, scenario)| scenario));
        }
        if loads.is_empty() {
            loads.extend(LOADS);
        }
        Ok(Some(Self {
            scenarios,
            fronts,
            loads,
            sources,
            late_hello,
            descriptors,
            key_bits,
            seeds: seeds.range()?,
        }))
    }
}
