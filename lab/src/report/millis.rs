//! Times in tables.

use std::fmt;

/// Shows seconds as a number of milliseconds, and NaN as a dash.
#[derive(Clone, Copy, Debug)]
pub struct Millis(pub f64);

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_nan() { f.pad("-") } else { f.pad(&format!("{:.1}", self.0 * 1e3)) }
    }
}
