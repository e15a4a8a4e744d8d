//! Each law's rules, one at a time and on ideal traffic. The simulation judges them together.

mod control;
#[cfg(feature = "sysinfo")]
mod cpu;
mod depth;
mod knee;
mod measures;
mod trial;
mod watch;

use super::backlog::Front;
use super::{Outcome, Profile, Sample};

/// A queue that has waiters, and is falling behind.
const BEHIND: Front = Front { is_empty: false, is_behind: true, wait: 1.0 };

/// A route that is well known, and has been overdue since time 0.
fn profile(base: f64, rate: f64) -> Profile {
    Profile { samples: 100.0, rate, ..Profile::unknown(0.0, base) }
}

fn sample(began: f64, latency: f64, outcome: Outcome) -> Sample {
    Sample { began, latency, stride: 1, outcome, frames: 0 }
}

#[track_caller]
fn assert_near(figure: f64, expected: f64) {
    assert!((figure - expected).abs() <= 0.01 * expected.abs(), "{figure}, expected {expected}");
}
