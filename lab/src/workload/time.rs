//! Random lengths of time.

use fastrand::Rng;

/// A distribution of times.
#[derive(Clone, Copy, Debug)]
pub enum Time {
    /// With this mean and sigma.
    LogNormal(f64, f64),
    /// Evenly spread on a log scale.
    Between(f64, f64),
    /// Evenly spread.
    Uniform(f64, f64),
}

impl Time {
    pub const NONE: Self = Self::LogNormal(0.0, 0.0);

    pub fn draw(self, rng: &mut Rng) -> f64 {
        match self {
            Self::LogNormal(0.0, _) => 0.0,
            Self::LogNormal(mean, sigma) => {
                let normal =
                    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
                mean * (sigma * (normal - sigma / 2.0)).exp()
            }
            Self::Between(low, high) => low * (high / low).powf(rng.f64()),
            Self::Uniform(low, high) => low + (high - low) * rng.f64(),
        }
    }

    pub fn mean(self) -> f64 {
        match self {
            Self::LogNormal(mean, _) => mean,
            Self::Between(low, high) => (high - low) / (high / low).ln(),
            Self::Uniform(low, high) => low.midpoint(high),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_have_the_stated_mean() {
        let mut rng = Rng::with_seed(1);
        for time in [Time::LogNormal(0.002, 0.5), Time::Between(0.5, 4.0), Time::Uniform(0.5, 4.0)] {
            let mean = (0..100_000).map(|_| time.draw(&mut rng)).sum::<f64>() / 100_000.0;
            assert!((mean / time.mean() - 1.0).abs() < 0.005, "{time:?}: {mean}");
        }
    }
}
