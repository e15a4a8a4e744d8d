//! What became of each request, and the figures that follow from that. Times are in seconds.

mod fairness;
mod goodput;
mod harm;
mod outcome;
mod record;
#[cfg(test)]
mod tests;

pub use harm::Harm;
pub use outcome::{Outcome, TOO_MUCH_LAG};
pub use record::{Fate, Record, UNNAMED};
