//! Each rule on its own, with exact inputs. `tests/simulation` runs them together on noisy traffic,
//! where one that is broken is often covered by another.

mod baseline;
mod drain;
mod group;
mod law;
mod members;
mod quiet;
mod round;
mod watch;

use super::{Outcome, Sample};

fn served(latency: f64) -> Sample {
    Sample { latency, depth: 0, outcome: Outcome::Served }
}

#[track_caller]
fn assert_close(value: f64, expected: f64) {
    assert!((value - expected).abs() <= 0.02 * expected.abs(), "{value} is not {expected}");
}
