//! What `shed.listener` does for a TLS server, beside the same server on a plain `TcpListener`.
//!
//! `--help` lists the scenarios and the options. Markdown goes to stdout. Needs `openssl`, to make a key.

mod burst;
mod client;
mod descriptors;
mod flood;
mod identity;
mod options;
mod play;
mod pool;
mod report;
mod server;

use identity::Identity;
use options::{Options, Scenario};
use std::{error::Error, process::ExitCode};

fn main() -> ExitCode {
    lab::socket::run_if_child(server::serve);
    lab::report::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    let Some(options) = Options::from_args()? else { return Ok(()) };
    let identity = Identity::generate(options.key_bits)?;
    for scenario in &options.scenarios {
        match scenario {
            Scenario::Flood => flood::run(&identity, &options)?,
            Scenario::Descriptors => descriptors::run(&identity, &options)?,
            Scenario::Burst => burst::run(&identity, &options)?,
        }
    }
    Ok(())
}
