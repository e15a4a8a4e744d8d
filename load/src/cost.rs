//! What a request costs: drawn by the client, carried in a header, spent by the handler.

use std::{f64::consts::TAU, fmt, time::Duration};

use axum::extract::FromRequestParts;
use fastrand::Rng;
use http::{StatusCode, request::Parts};

/// The request header that carries a [`Cost`].
pub(crate) const HEADER: &str = "x-cost";

/// The work of one request, done in the order of the fields. The default is no work at all.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub(crate) sleep: Duration,
    pub(crate) pool: Duration,
    pub(crate) cpu: Duration,
    pub(crate) blocking: Duration,
    pub(crate) batch: Duration,
    pub(crate) row: Duration,
}

impl Cost {
    /// Waits this many milliseconds, as on a dependency that never fills up.
    pub fn sleep(ms: f64) -> Self {
        Self { sleep: millis(ms), ..Self::default() }
    }

    /// Holds a slot of the server's one pool for this many milliseconds.
    pub fn pool(ms: f64) -> Self {
        Self { pool: millis(ms), ..Self::default() }
    }

    /// Burns this many milliseconds of CPU on the runtime's worker.
    pub fn cpu(ms: f64) -> Self {
        Self::default().then_cpu(ms)
    }

    /// Burns this many milliseconds of CPU in `spawn_blocking`.
    pub fn blocking(ms: f64) -> Self {
        Self { blocking: millis(ms), ..Self::default() }
    }

    /// Adds a row to the server's next group commit, which takes `batch_ms` plus `row_ms` for each of
    /// its rows. The request's own cost is that of a batch of one.
    pub fn commit(batch_ms: f64, row_ms: f64) -> Self {
        Self { batch: millis(batch_ms), row: millis(row_ms), ..Self::default() }
    }

    /// Follows the wait with this many milliseconds of CPU on the runtime's worker.
    pub fn then_cpu(mut self, ms: f64) -> Self {
        self.cpu = millis(ms);
        self
    }

    /// All of its parts together.
    pub fn total(self) -> Duration {
        self.parts().iter().sum()
    }

    /// Draws a log-normal cost whose mean is `self`.
    pub(crate) fn draw(self, sigma: f64, rng: &mut Rng) -> Self {
        // Box-Muller. Taking sigma² / 2 off the exponent makes 1 the mean instead of the median.
        let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
        let factor = (sigma * normal - sigma * sigma / 2.0).exp();
        Self::from_parts(self.parts().map(|part| part.mul_f64(factor)))
    }

    /// Reads what `Display` wrote.
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(',');
        let mut next = || fields.next()?.parse().ok().map(Duration::from_micros);
        Some(Self::from_parts([next()?, next()?, next()?, next()?, next()?, next()?]))
    }

    fn parts(self) -> [Duration; 6] {
        [self.sleep, self.pool, self.cpu, self.blocking, self.batch, self.row]
    }

    fn from_parts([sleep, pool, cpu, blocking, batch, row]: [Duration; 6]) -> Self {
        Self { sleep, pool, cpu, blocking, batch, row }
    }
}

/// A handler takes the cost that its request names as an argument.
impl<S: Sync> FromRequestParts<S> for Cost {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        let cost = parts.headers.get(HEADER).and_then(|value| Self::parse(value.to_str().ok()?));
        cost.ok_or(StatusCode::BAD_REQUEST)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [sleep, pool, cpu, blocking, batch, row] = self.parts().map(|part| part.as_micros());
        write!(f, "{sleep},{pool},{cpu},{blocking},{batch},{row}")
    }
}

fn millis(ms: f64) -> Duration {
    Duration::from_secs_f64(ms / 1e3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_have_the_stated_mean() {
        let mut rng = Rng::with_seed(1);
        let draws = (0..100_000).map(|_| Cost::cpu(2.0).draw(0.5, &mut rng).total());
        let seconds = draws.sum::<Duration>().as_secs_f64();
        assert!((seconds - 200.0).abs() < 1.0, "{seconds}");
    }

    #[test]
    fn survives_its_header() {
        let cost = Cost::sleep(10.0).then_cpu(0.3);
        assert_eq!(Cost::parse(&cost.to_string()), Some(cost));
        assert_eq!(Cost::parse(&Cost::commit(50.0, 2.0).to_string()), Some(Cost::commit(50.0, 2.0)));
        assert_eq!(Cost::parse("1,2"), None);
    }
}
