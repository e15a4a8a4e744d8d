//! Ten minutes and ten million requests, to show that nothing leaks and no slot is lost.
//!
//! ```text
//! cargo run --release -p lab --features benchmarks --bin soak [-- --seconds N]
//! ```
//!
//! One server meets the same swing of traffic again and again, with a new seed each time, and is
//! examined in the idle moment after each. A shorter soak asks for fewer requests in proportion.

mod server;
mod traffic;
mod vitals;

use std::{
    collections::BTreeMap,
    error::Error,
    fmt::Display,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use lab::{
    score::{Fate, Record},
    socket,
};
use lexopt::{Arg, Parser, ValueExt};

use vitals::Vitals;

const USAGE: &str = "usage: cargo run --release -p lab --features benchmarks --bin soak [-- --seconds N]";

const SECONDS: u32 = 600;
const REQUESTS: u64 = 10_000_000;

/// One swing to warm up, and then an early and a late sample with a gap between.
const LEAST_SWINGS: usize = 4;

/// Time for the server to notice that its clients have gone.
const IDLE: Duration = Duration::from_millis(500);

const COLUMNS: [&str; 12] = [
    "second",
    "requests",
    "served",
    "refused",
    "gave up",
    "broken",
    "RSS KiB",
    "heap KiB",
    "threads",
    "files",
    "in flight",
    "queued",
];

fn main() -> ExitCode {
    socket::run_if_child(server::serve);
    lab::report::exit_code(seconds().and_then(soak))
}

fn seconds() -> Result<u32, Box<dyn Error>> {
    let (mut parser, mut seconds) = (Parser::from_env(), SECONDS);
    while let Some(arg) = parser.next()? {
        match arg {
            Arg::Long("seconds") => seconds = parser.value()?.parse()?,
            _ => return Err(USAGE.into()),
        }
    }
    Ok(seconds)
}

fn soak(seconds: u32) -> Result<(), Box<dyn Error>> {
    let length = Duration::from_secs(seconds.into());
    let wanted = REQUESTS * u64::from(seconds) / u64::from(SECONDS);
    let swing = traffic::swing();
    let server = server::start(&swing)?;
    let (mut samples, mut requests, mut reasons) = (Vec::new(), 0, BTreeMap::<_, usize>::new());

    print_row(COLUMNS);
    print_row(COLUMNS.map(|_| "--:"));
    let start = Instant::now();
    // A machine too slow to send them all in time gets as long again.
    let short_of_requests = |requests| requests < wanted && start.elapsed() < 2 * length;
    while samples.len() < LEAST_SWINGS || start.elapsed() < length || short_of_requests(requests) {
        let outcome = socket::drive(&server, &swing.clone().seed(samples.len() as u64))?;
        thread::sleep(IDLE);
        let vitals = Vitals::of(&server)?;
        samples.push(vitals);
        requests += (outcome.requests() - outcome.count_of(Fate::Unsent)) as u64;

        print_row([
            start.elapsed().as_secs() as usize,
            requests as usize,
            outcome.count_of(Fate::Served),
            outcome.count(Record::is_refused),
            outcome.count_of(Fate::TimedOut),
            outcome.count_of(Fate::Failed),
            vitals.rss_kib,
            vitals.heap_kib,
            vitals.threads,
            vitals.files,
            vitals.in_flight,
            vitals.queued,
        ]);
        if outcome.count_of(Fate::Served) == 0 {
            return Err("the server has stopped serving".into());
        }
        for (reason, count) in outcome.reasons() {
            *reasons.entry(reason).or_default() += count;
        }
    }
    println!("\nRefusals by reason: {reasons:?}");

    let mut faults = vitals::faults(&samples[1..]);
    if requests < wanted {
        faults.push(format!("only {requests} of {wanted} requests were sent"));
    }
    if !faults.is_empty() {
        return Err(faults.join("; ").into());
    }
    println!("Passed: memory, threads and open files stayed level, and nothing is left in flight.");
    Ok(())
}

fn print_row(cells: [impl Display; COLUMNS.len()]) {
    println!("{}|", cells.map(|cell| format!("| {cell:>9} ")).concat());
}
