//! What chance decides about one request.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::Instant;

use crate::{Cost, Stream};

/// How many pieces a slow body is sent in.
const PIECES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Draw {
    pub cost: Cost,
    upload: Duration,
}

impl Draw {
    pub fn new(stream: &Stream, rng: &mut Rng) -> Self {
        let cost = stream.cost.draw(stream.sigma, rng);
        let mut upload = stream.upload.start;
        if !stream.upload.is_empty() {
            upload += (stream.upload.end - stream.upload.start).mul_f64(rng.f64());
        }
        Self { cost, upload }
    }

    /// The latency on an idle server.
    pub fn total(self) -> Duration {
        self.upload + self.cost.total()
    }

    /// Whether the body is sent in [`pieces`](Self::pieces), and not with the head.
    pub fn is_slow(self) -> bool {
        !self.upload.is_zero()
    }

    /// When to send each piece of a body that begins now, and how many bytes it has.
    pub fn pieces(self, body: usize) -> impl Iterator<Item = (Instant, usize)> {
        let (start, pieces) = (Instant::now(), PIECES.min(body));
        (1..=pieces).map(move |piece| {
            let due = start + self.upload.mul_f64(piece as f64 / pieces as f64);
            (due, body * piece / pieces - body * (piece - 1) / pieces)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_make_up_the_body_and_end_with_the_upload() {
        let draw = Draw { cost: Cost::default(), upload: Duration::from_secs(2) };
        for body in [1, 7, 1001] {
            let before = Instant::now();
            let (times, sizes): (Vec<_>, Vec<_>) = draw.pieces(body).unzip();
            assert_eq!(sizes.iter().sum::<usize>(), body);
            assert!(!sizes.contains(&0));
            assert!((before..=Instant::now()).contains(&(times[times.len() - 1] - draw.upload)));
        }
    }
}
