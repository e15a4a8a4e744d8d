//! An open-loop load driver, and the axum server that it drives.
//!
//! A closed-loop client slows down with its server and so hides overload. This one sends each
//! request when a seeded schedule says so, whatever became of the earlier ones, and measures from
//! that moment. It also draws what each request will cost and sends that along, so that a
//! request's *delay* is known exactly: its latency less its own cost.
//!
//! The server is the current executable, started again, on a core of its own where there is one.
//! All traffic stays on loopback.
//!
//! ```no_run
//! use load::{Cost, Scenario, Stream};
//!
//! // First thing in `main`: in the server's process this call never returns.
//! load::serve_if_child(|setup, router| match setup.shedder.as_str() {
//!     "none" => router,
//!     other => panic!("no shedder is called {other}"),
//! });
//!
//! let at = |rate| [Stream::new(rate, Cost::cpu(2.0))];
//! let scenario = Scenario::new("cpu").unscored(3.0, at(250.0)).scored(8.0, at(2000.0));
//! let run = load::run(&scenario.capacity(500.0), "none", 1)?;
//! println!("goodput {:.0}%", run.score().goodput());
//! # std::io::Result::Ok(())
//! ```

#![forbid(unsafe_code)]

mod client;
mod cost;
mod machine;
mod markdown;
mod progress;
mod run;
mod scenario;
mod score;
mod seeds;
mod server;

pub use client::{drive, drive_with};
pub use cost::Cost;
pub use markdown::{matrix, table};
pub use progress::Progress;
pub use run::Run;
pub use scenario::{Protocol, Scenario, Stream};
pub use score::{Millis, ON_TIME, Score};
pub use seeds::Seeds;
pub use server::{Runtime, Server, Setup, serve_if_child};

/// Plays `scenario` against a fresh server that is wrapped in the named shedder.
pub fn run(scenario: &Scenario, shedder: &str, seed: u64) -> std::io::Result<Run> {
    drive(&Server::start(&scenario.setup(shedder))?, scenario, seed)
}

/// What a benchmark's `main` returns. An error is printed as its message.
pub fn exit_code(result: Result<(), Box<dyn std::error::Error>>) -> std::process::ExitCode {
    let Err(error) = result else { return std::process::ExitCode::SUCCESS };
    eprintln!("error: {error}");
    std::process::ExitCode::FAILURE
}
