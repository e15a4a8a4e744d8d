//! The last few minutes of a layer, for the page's plots.

use crate::types::Snapshot;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub(super) const EVERY: Duration = Duration::from_secs(1);
const MOST_POINTS: usize = 300;

/// The first two are a second, and the wait is in seconds.
#[derive(Debug, serde::Serialize)]
struct Point {
    admitted: f64,
    refused: f64,
    in_flight: usize,
    queued: usize,
    wait: f64,
    limit: Option<usize>,
    connections: Option<usize>,
    waiting_connections: Option<usize>,
}

#[derive(Debug, Default, serde::Serialize)]
#[serde(transparent)]
pub(super) struct Series {
    /// The oldest first.
    points: VecDeque<Point>,
    /// The counts of admissions and of refusals, and when they were taken.
    #[serde(skip)]
    last: Option<([u64; 2], Instant)>,
}

impl Series {
    pub(super) fn add(&mut self, snapshot: &Snapshot, now: Instant) {
        let Snapshot { total, bottlenecks, connections, .. } = snapshot;
        let counts = [
            total.admitted,
            total.total_refused() + total.overloaded + total.would_refuse.values().sum::<u64>(),
        ];
        let Some((before, then)) = self.last.replace((counts, now)) else { return };
        let [admitted, refused] = [0, 1].map(|index| {
            (counts[index].saturating_sub(before[index]) as f64 / (now - then).as_secs_f64()).round()
        });
        if self.points.len() == MOST_POINTS {
            self.points.pop_front();
        }
        self.points.push_back(Point {
            admitted,
            refused,
            in_flight: snapshot.in_flight,
            queued: snapshot.queued + bottlenecks.values().map(|it| it.queued).sum::<usize>(),
            wait: bottlenecks
                .values()
                .map(|it| it.queue_wait)
                .fold(snapshot.queue_wait, Duration::max)
                .as_secs_f64(),
            limit: snapshot.adaptive_limit.or(snapshot.limit.filter(|_| snapshot.cost_in_flight.is_none())),
            connections: connections.as_ref().map(|it| it.open),
            waiting_connections: connections.as_ref().map(|it| it.waiting),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The page takes its points in real time.
    #[test]
    fn only_the_latest_points_are_kept() {
        let (mut series, mut snapshot, began) = (Series::default(), Snapshot::default(), Instant::now());
        for second in 0..3_000 {
            snapshot.in_flight = second;
            series.add(&snapshot, began + EVERY * second as u32);
        }
        assert!(series.points.iter().map(|point| point.in_flight).eq(2_700..3_000));
    }
}
