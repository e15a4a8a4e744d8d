//! How much of a real axum server's throughput is left behind `ShedLayer::new()`. Needs `wrk`.
//! With `--listener`, how much of that is left behind its listener.
//!
//! It alternates short runs and gives the median ratio. With `--instructions` it counts the server's
//! user-space instructions under valgrind instead, which noise does not touch.

use axum::{Router, routing::get};
use lab::socket::{self, Server, Setup};
use lab::workload::Workload;
use lexopt::prelude::*;
use std::error::Error;
use std::num::NonZeroUsize;
use std::process::{Command, ExitCode};
use tower_shed::ShedLayer;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// `empty` is a layer that does nothing: what axum charges for having any layer at all.
const SERVERS: [&str; 3] = ["bare", "empty", "shed"];
/// Both are `axum::serve` with the layer.
const LISTENERS: [&str; 2] = ["TcpListener", "shed.listener"];
/// The percentage of the plain listener's throughput that must be left.
const LISTENER_MARK: f64 = 97.0;
const ROUNDS: usize = 31;

const KEEP: &[&str] = &[];
const CLOSE: &[&str] = &["-H", "Connection: close"];

const USAGE: &str = "\
usage: cargo run --release -p lab --features benchmarks --bin throughput -- [OPTION]...

Compares axum with ShedLayer and without. Needs wrk.

  --listener      compares shed.listener with a plain TcpListener instead, both with the layer
  --instructions  counts instructions under valgrind
  --rounds N      how many runs of a second each server has, 31 by default";

fn main() -> ExitCode {
    socket::run_if_child(async |setup, _| {
        let (router, shed) = (Router::new().route("/", get(async || "hello")), ShedLayer::new());
        match setup.shedder.as_str() {
            "TcpListener" => axum::serve(socket::listen()?, router.layer(shed)).await,
            "shed.listener" => axum::serve(shed.listener(socket::listen()?), router.layer(shed)).await,
            "empty" => socket::serve(router.layer(tower::layer::util::Identity::new()), setup).await,
            "shed" => socket::serve(router.layer(shed), setup).await,
            _ => socket::serve(router, setup).await,
        }
    });
    lab::report::exit_code(run())
}

fn run() -> Result<()> {
    let (mut listener, mut instructions, mut rounds) = (false, false, ROUNDS);
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("help") | Short('h') => {
                println!("{USAGE}");
                return Ok(());
            }
            Long("listener") => listener = true,
            Long("instructions") => instructions = true,
            Long("rounds") => rounds = parser.value()?.parse::<NonZeroUsize>()?.get(),
            _ => return Err(format!("{}\n\n{USAGE}", argument.unexpected()).into()),
        }
    }
    let servers: &[_] = if listener { &LISTENERS } else { &SERVERS };
    if instructions {
        return compare_instructions(servers);
    }
    if !listener {
        return compare_rates(servers, KEEP, rounds);
    }
    for (title, arguments) in [("Kept connections", KEEP), ("A connection for each request", CLOSE)] {
        println!("## {title} (mark: {LISTENER_MARK}%)\n");
        compare_rates(servers, arguments, rounds)?;
        println!();
    }
    Ok(())
}

/// wrk makes the traffic, so the workload is empty.
fn setup(shedder: &str) -> Setup {
    Setup::new(&Workload::named("wrk", []), shedder)
}

/// Gives each server's rate as a share of the first one's.
fn compare_rates(servers: &[&str], arguments: &[&str], count: usize) -> Result<()> {
    let mut rounds = Vec::new();
    for round in 0..count {
        let mut rates = vec![0.0; servers.len()];
        // Each takes its turn at going first, and a fresh process gets a fresh memory layout.
        for index in (0..servers.len()).map(|step| (round + step) % servers.len()) {
            let server = Server::start(&setup(servers[index]))?;
            rates[index] = wrk(&server, 64, 1, arguments)?.rate;
        }
        rounds.push(rates);
    }
    let quartiles = |figure: &dyn Fn(&[f64]) -> f64| {
        let mut figures: Vec<f64> = rounds.iter().map(|rates| figure(rates)).collect();
        figures.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| figures[count * quarter / 4])
    };
    println!(
        "| Server | Requests a second | Of {}, median of {count} | Quartiles |\n|---|--:|--:|--:|",
        servers[0]
    );
    for (index, name) in servers.iter().enumerate() {
        let [_, rate, _] = quartiles(&|rates| rates[index]);
        let [low, median, high] = quartiles(&|rates| 100.0 * rates[index] / rates[0]);
        println!("| {name} | {rate:.0} | {median:.1}% | {low:.1}% to {high:.1}% |");
    }
    Ok(())
}

fn compare_instructions(servers: &[&str]) -> Result<()> {
    println!("| Server | Instructions for each request |\n|---|--:|");
    for name in servers {
        let counts = tempfile::NamedTempFile::new()?;
        let mut valgrind = Command::new("valgrind");
        valgrind.args([
            "-q",
            "--tool=callgrind",
            &format!("--callgrind-out-file={}", counts.path().display()),
        ]);
        let server = Server::start_under(valgrind, &setup(name))?;
        // More connections would make this slowed server's turns long enough to be managed.
        let requests = wrk(&server, 4, 8, KEEP)?.requests;
        server.stop()?;
        let instructions = number_after("summary:", &std::fs::read_to_string(&counts)?)?;
        println!("| {name} | {:.0} |", instructions / requests);
    }
    Ok(())
}

struct Served {
    requests: f64,
    rate: f64,
}

fn wrk(server: &Server, connections: u32, seconds: u32, arguments: &[&str]) -> Result<Served> {
    let mut command = Command::new("wrk");
    command.args(["-t1", &format!("-c{connections}"), &format!("-d{seconds}s")]);
    command.args(arguments).arg(format!("http://{}/", server.address()));
    // A process inherits the core of the thread that starts it. The server has the first.
    let pinned = move || {
        socket::pin_client();
        command.output()
    };
    let output = std::thread::spawn(pinned).join().expect("it does not panic");
    let text = String::from_utf8(output.map_err(|error| format!("wrk: {error}"))?.stdout)?;
    if text.contains("Non-2xx") {
        return Err(format!("a healthy server refused requests:\n{text}").into());
    }
    let total = text.lines().find(|line| line.contains("requests in")).unwrap_or_default();
    Ok(Served { requests: number_after("", total)?, rate: number_after("Requests/sec:", &text)? })
}

fn number_after(label: &str, text: &str) -> Result<f64> {
    let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(word.ok_or_else(|| format!("no number after `{label}` in:\n{text}"))?.parse()?)
}
