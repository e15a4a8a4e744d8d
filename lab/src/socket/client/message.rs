//! One request, in the terms of HTTP.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    socket::Cost,
    workload::{Request, Wire, Workload},
};

/// How many pieces a slow body is sent in.
const PIECES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Message<'a> {
    pub path: &'a str,
    /// Its caller's key.
    pub key: Option<&'a str>,
    pub wire: Wire,
    pub cost: Cost,
    upload: Duration,
}

impl<'a> Message<'a> {
    pub fn new(workload: &Workload, request: &Request, path: &'a str, key: Option<&'a str>) -> Self {
        let wire = workload.streams[request.stream].wire;
        let upload = Duration::from_secs_f64(if wire.uploads_slowly { request.lead } else { 0.0 });
        Self { path, key, wire, cost: Cost::of(workload, request), upload }
    }

    pub fn method(self) -> http::Method {
        if self.wire.body == 0 { http::Method::GET } else { http::Method::POST }
    }

    pub async fn pause_reading(self) {
        if self.wire.read_pause > 0.0 {
            tokio::time::sleep(Duration::from_secs_f64(self.wire.read_pause)).await;
        }
    }

    /// Whether the body is sent in [`pieces`](Self::pieces), and not with the head.
    pub fn is_slow(self) -> bool {
        !self.upload.is_zero()
    }

    /// When to send each piece of a body that begins now, and how many bytes it has.
    pub fn pieces(self) -> impl Iterator<Item = (Instant, usize)> {
        let (start, body) = (Instant::now(), self.wire.body);
        let pieces = PIECES.min(body);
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
        for body in [1, 7, 1001] {
            let wire = Wire { body, ..Wire::default() };
            let message =
                Message { path: "/", key: None, wire, cost: Cost::default(), upload: Duration::from_secs(2) };
            let before = Instant::now();
            let (times, sizes): (Vec<_>, Vec<_>) = message.pieces().unzip();
            assert_eq!(sizes.iter().sum::<usize>(), body);
            assert!(!sizes.contains(&0));
            assert!((before..=Instant::now()).contains(&(times[times.len() - 1] - message.upload)));
        }
    }
}
