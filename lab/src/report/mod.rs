//! What the benchmarks' programs share: seeds, progress and tables.

mod markdown;
mod millis;
mod progress;
mod seeds;

pub use markdown::{matrix, median, table};
pub use millis::Millis;
pub use progress::Progress;
pub use seeds::Seeds;

/// What a benchmark's `main` returns. An error is printed as its message.
pub fn exit_code(result: Result<(), Box<dyn std::error::Error>>) -> std::process::ExitCode {
    let Err(error) = result else { return std::process::ExitCode::SUCCESS };
    eprintln!("error: {error}");
    std::process::ExitCode::FAILURE
}
