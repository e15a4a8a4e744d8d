//! Rates over the last few seconds, for people to read. No law depends on them.

/// Sums are kept for so many windows of a second, the present one included. With fewer and longer ones, a reading
/// would depend on when it was taken.
pub(crate) const WINDOWS: usize = 5;
/// The seconds that they cover at most.
pub(crate) const RECENT: f64 = WINDOWS as f64;
/// A rate is taken over at least this long.
const SHORTEST: f64 = 0.1;

pub(crate) fn window(now: f64) -> i64 {
    now.floor() as i64
}

/// Where a window is kept, among the others.
pub(crate) fn place(window: i64) -> usize {
    window.rem_euclid(WINDOWS as i64) as usize
}

/// The seconds that the windows cover, of something that began at `since`.
pub(crate) fn span(since: f64, now: f64) -> f64 {
    (now - since.max(now.floor() + 1.0 - RECENT)).max(SHORTEST)
}

/// `N` sums.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recent<const N: usize> {
    /// The latest, and its place.
    window: i64,
    place: usize,
    /// When it was first added to, after a pause.
    since: f64,
    sums: [[f32; N]; WINDOWS],
}

impl<const N: usize> Default for Recent<N> {
    fn default() -> Self {
        Self { window: i64::MIN, place: 0, since: 0.0, sums: [[0.0; N]; WINDOWS] }
    }
}

impl<const N: usize> Recent<N> {
    fn advance(&mut self, now: f64) {
        let window = window(now);
        if window == self.window {
            return;
        }
        if (1..WINDOWS as i64).contains(&window.saturating_sub(self.window)) {
            (self.window + 1..=window).for_each(|passed| self.sums[place(passed)] = [0.0; N]);
        } else if window.saturating_sub(self.window) == -1 {
            // Another thread has read the clock a moment later.
            return;
        } else {
            *self = Self { since: now, ..Self::default() };
        }
        (self.window, self.place) = (window, place(window));
    }

    pub(crate) fn add(&mut self, now: f64, values: [f64; N]) {
        self.advance(now);
        self.sums[self.place].iter_mut().zip(values).for_each(|(sum, value)| *sum += value as f32);
    }

    /// The sums, and the seconds that they are over.
    pub(crate) fn sums(mut self, now: f64) -> ([f64; N], f64) {
        self.advance(now);
        let sum = |index: usize| self.sums.iter().map(|sums| f64::from(sums[index])).sum();
        (std::array::from_fn(sum), span(self.since, now))
    }
}
