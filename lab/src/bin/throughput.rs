//! How much of a real axum server's throughput is left behind `ShedLayer::new()`. Needs `wrk`.
//!
//! It alternates short runs and gives the median ratio. With `--instructions` it counts the server's
//! user-space instructions under valgrind instead, which noise does not touch.

use axum::{Router, routing::get};
use lab::socket::{self, Server, Setup};
use lab::workload::Workload;
use std::error::Error;
use std::process::{Command, ExitCode};
use tower_shed::ShedLayer;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// `empty` is a layer that does nothing: what axum charges for having any layer at all.
const SERVERS: [&str; 3] = ["bare", "empty", "shed"];
const ROUNDS: usize = 31;

const USAGE: &str =
    "usage: cargo run --release -p lab --features benchmarks --bin throughput [-- --instructions]";

fn main() -> ExitCode {
    socket::serve_if_child(|setup, _| {
        let router = Router::new().route("/", get(async || "hello"));
        match setup.shedder.as_str() {
            "empty" => router.layer(tower::layer::util::Identity::new()),
            "shed" => router.layer(ShedLayer::new()),
            _ => router,
        }
    });
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    lab::report::exit_code(match &arguments[..] {
        [] => compare_rates(),
        [flag] if flag == "--instructions" => compare_instructions(),
        _ => Err(USAGE.into()),
    })
}

/// wrk makes the traffic, so the workload is empty.
fn setup(shedder: &str) -> Setup {
    Setup::new(&Workload::named("wrk", []), shedder)
}

fn compare_rates() -> Result<()> {
    let mut rounds = Vec::new();
    for round in 0..ROUNDS {
        let mut rates = [0.0; SERVERS.len()];
        // Each takes its turn at going first, and a fresh process gets a fresh memory layout.
        for index in (0..SERVERS.len()).map(|step| (round + step) % SERVERS.len()) {
            let server = Server::start(&setup(SERVERS[index]))?;
            rates[index] = wrk(&server, 64, 1)?.rate;
        }
        rounds.push(rates);
    }
    let quartiles = |figure: &dyn Fn(&[f64; 3]) -> f64| {
        let mut figures: Vec<f64> = rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| figures[ROUNDS * quarter / 4])
    };
    println!("| Server | Requests a second | Of bare, median of {ROUNDS} | Quartiles |\n|---|--:|--:|--:|");
    for (index, name) in SERVERS.iter().enumerate() {
        let [_, rate, _] = quartiles(&|rates| rates[index]);
        let [low, median, high] = quartiles(&|rates| 100.0 * rates[index] / rates[0]);
        println!("| {name} | {rate:.0} | {median:.1}% | {low:.1}% to {high:.1}% |");
    }
    Ok(())
}

fn compare_instructions() -> Result<()> {
    println!("| Server | Instructions for each request |\n|---|--:|");
    for name in SERVERS {
        let counts = tempfile::NamedTempFile::new()?;
        let mut valgrind = Command::new("valgrind");
        valgrind.args([
            "-q",
            "--tool=callgrind",
            &format!("--callgrind-out-file={}", counts.path().display()),
        ]);
        let server = Server::start_under(valgrind, &setup(name))?;
        // More connections would make this slowed server's turns long enough to be managed.
        let requests = wrk(&server, 4, 8)?.requests;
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

fn wrk(server: &Server, connections: u32, seconds: u32) -> Result<Served> {
    let mut command = Command::new("wrk");
    command.args(["-t1", &format!("-c{connections}"), &format!("-d{seconds}s")]);
    command.arg(format!("http://{}/", server.address()));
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
