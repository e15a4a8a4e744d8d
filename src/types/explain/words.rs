//! Figures as a person would say them.

use std::time::Duration;

/// With two significant digits, or as a whole number.
pub(super) fn number(value: f64) -> String {
    let decimals = if value >= 9.95 || value == 0.0 {
        0
    } else if value >= 0.995 {
        1
    } else {
        2
    };
    format!("{value:.decimals$}")
}

pub(super) fn rate(per_second: f64) -> String {
    format!("{}/s", number(per_second))
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub(super) fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 0.9995.. => format!("{} s", number(seconds)),
        seconds => format!("{} ms", number(1000.0 * seconds)),
    }
}

/// The first few, and how many more there are.
pub(super) fn list(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    const SHOWN: usize = 3;
    let more = items.len().checked_sub(SHOWN).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    items.take(SHOWN).chain(more).collect::<Vec<_>>().join(separator)
}
