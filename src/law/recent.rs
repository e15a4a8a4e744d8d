//! Rates over the last few seconds, for people to read. No law depends on them.

/// Sums are kept for the present window of this many seconds, and for the one before.
pub(crate) const WINDOW: f64 = 2.5;
/// A rate is taken over at least this long.
const SHORTEST: f64 = 0.1;

pub(crate) fn window(now: f64) -> i64 {
    (now / WINDOW).floor() as i64
}

/// The seconds that the two windows cover, of something that began at `since`.
pub(crate) fn span(since: f64, now: f64) -> f64 {
    (now - since.max((window(now) - 1) as f64 * WINDOW)).max(SHORTEST)
}

/// `N` sums.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recent<const N: usize> {
    window: i64,
    /// Of that window, and of the one before.
    sums: [[f64; N]; 2],
    /// When it was first added to, after a pause.
    since: f64,
}

impl<const N: usize> Default for Recent<N> {
    fn default() -> Self {
        Self { window: i64::MIN, sums: [[0.0; N]; 2], since: 0.0 }
    }
}

impl<const N: usize> Recent<N> {
    fn at(mut self, now: f64) -> Self {
        match window(now).saturating_sub(self.window) {
            0 => return self,
            1 => self.sums = [[0.0; N], self.sums[0]],
            _ => (self.sums, self.since) = ([[0.0; N]; 2], now),
        }
        Self { window: window(now), ..self }
    }

    pub(crate) fn add(&mut self, now: f64, values: [f64; N]) {
        *self = self.at(now);
        self.sums[0].iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    }

    /// The sums, and the seconds that they are over.
    pub(crate) fn sums(&self, now: f64) -> ([f64; N], f64) {
        let Self { sums: [newer, older], since, .. } = self.at(now);
        (std::array::from_fn(|index| newer[index] + older[index]), span(since, now))
    }
}
