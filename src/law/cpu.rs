//! Finds the rate of requests that holds CPU use at a threshold. Times are in seconds.
//!
//! A rate, and not a share: a saturated server reads only as many requests as it serves, so the
//! share of them to refuse cannot be seen. The cost of each one can.

/// One hot sample is a stall or a burst.
const HOT_SAMPLES: u32 = 2;
/// A window runs until it has seen this many requests end, or for this long.
const WINDOW: (f64, f64) = (16.0, 2.0);
/// Requests a second that are always admitted.
const FLOOR: f64 = 1.0;
/// Use this high means that requests are queueing unseen, in sockets and the run queue.
const SATURATED: f64 = 0.97;
/// Each such window in a row cuts the rate to this share more, to free the CPU for clearing that
/// queue. The onset, whose queue is the longest, counts as the most windows.
const CLEARING: (f64, i32) = (0.87, 4);
/// One sample is exact only to a scheduler tick, so each keeps this much of those before it.
const MEMORY: f64 = 0.75;
/// If serving this share as many requests has not lowered use by this much, in this many
/// windows running, requests are not the cause.
const BACKGROUND: (f64, f64) = (0.7, 0.03);
const FUTILE: u32 = 3;
/// How long that finding stands, unless traffic doubles.
const BACKGROUND_FOR: f64 = 60.0;

/// Totals at the moment of one CPU sample.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub(crate) at: f64,
    /// CPU time used, over the allowance.
    pub(crate) used: f64,
    /// The counts are read by the first request after the sample, which on a busy server is later.
    pub(crate) counted_at: f64,
    pub(crate) admitted: u64,
    pub(crate) in_flight: u64,
}

/// The rates over one window.
#[derive(Clone, Copy, Debug)]
struct Window {
    usage: f64,
    admitted: f64,
    throughput: f64,
}

#[derive(Debug, Default)]
pub(crate) struct CpuLaw {
    last: Option<Totals>,
    state: State,
}

#[derive(Clone, Copy, Debug)]
enum State {
    /// `in_flight` is from when use was last below the threshold.
    Open {
        hot: u32,
        in_flight: u64,
    },
    Limiting(Limiting),
    Background {
        until: f64,
        throughput: f64,
    },
}

#[derive(Clone, Copy, Debug)]
struct Limiting {
    rate: f64,
    /// What refusing has to improve on, and for how many windows it has failed to.
    before: Window,
    futile: u32,
    last_usage: f64,
    /// Saturated windows in a row.
    stuck: i32,
    /// Fading sums, whose ratio is the cost of a request.
    usage: f64,
    throughput: f64,
    in_flight: u64,
}

impl Default for State {
    fn default() -> Self {
        Self::Open { hot: 0, in_flight: 0 }
    }
}

impl CpuLaw {
    /// The requests a second to admit, if there is to be a limit.
    pub(crate) fn step(&mut self, now: Totals, threshold: f64) -> Option<f64> {
        let last = *self.last.get_or_insert(now);
        let elapsed = now.at - last.at;
        let admitted = now.admitted.saturating_sub(last.admitted) as f64;
        let ended = (admitted + last.in_flight as f64 - now.in_flight as f64).max(0.0);
        let counted = now.counted_at - last.counted_at;
        if elapsed.min(counted) > 0.0 && (ended >= WINDOW.0 || elapsed >= WINDOW.1) {
            self.last = Some(now);
            let usage = (now.used - last.used) / elapsed;
            let [admitted, throughput] = [admitted, ended].map(|sum| sum / counted);
            self.state = self.next(now, Window { usage, admitted, throughput }, threshold);
        }
        match self.state {
            State::Limiting(limiting) => Some(limiting.rate.max(FLOOR)),
            _ => None,
        }
    }

    fn next(&self, now: Totals, window: Window, threshold: f64) -> State {
        let cool = State::Open { hot: 0, in_flight: now.in_flight };
        match self.state {
            State::Open { .. } | State::Background { .. } if window.usage <= threshold => cool,
            State::Open { hot, in_flight } if hot + 1 < HOT_SAMPLES => {
                State::Open { hot: hot + 1, in_flight }
            }
            State::Open { in_flight, .. } => {
                let start = Limiting {
                    rate: window.throughput,
                    before: window,
                    futile: 0,
                    last_usage: window.usage,
                    stuck: CLEARING.1,
                    usage: 0.0,
                    throughput: 0.0,
                    in_flight,
                };
                start.next(now, window, threshold)
            }
            State::Background { until, throughput }
                if now.at < until && window.admitted < 2.0 * throughput + WINDOW.0 =>
            {
                self.state
            }
            State::Background { .. } => State::Open { hot: 1, in_flight: now.in_flight },
            State::Limiting(Limiting { rate, .. })
                if window.usage < 0.9 * threshold && window.admitted < 0.7 * rate =>
            {
                cool
            }
            State::Limiting(limiting) => limiting.next(now, window, threshold),
        }
    }
}

impl Limiting {
    fn next(mut self, now: Totals, window: Window, threshold: f64) -> State {
        let unmoved = window.usage > threshold.max(self.before.usage - BACKGROUND.1);
        let cut = window.throughput.max(self.rate) <= (BACKGROUND.0 * self.before.throughput).max(FLOOR);
        self.futile = if unmoved && cut { self.futile + 1 } else { 0 };
        if self.futile == FUTILE {
            return State::Background { until: now.at + BACKGROUND_FOR, throughput: self.before.throughput };
        }
        if !unmoved {
            // Later trouble is judged from here.
            self.before.throughput = window.throughput;
        }
        // One saturated window is chance when use is held this close to it.
        let two_windows = (std::mem::replace(&mut self.last_usage, window.usage) + window.usage) / 2.0;
        let stuck = two_windows > SATURATED.max(threshold) && window.usage > threshold;
        self.stuck = if stuck { CLEARING.1.min(self.stuck + 1) } else { 0 };
        self.usage = self.usage * MEMORY + window.usage;
        self.throughput = self.throughput * MEMORY + window.throughput;
        let fits = self.throughput * threshold / self.usage.max(0.01);
        if window.usage < 0.9 * threshold {
            // With CPU to spare, whatever is in flight is waiting for something else.
            self.in_flight = now.in_flight;
        }
        // Work that was admitted and still waits for the CPU is worked off within a second.
        let backlog = now.in_flight.saturating_sub(2 * self.in_flight + WINDOW.0 as u64) as f64;
        self.rate = (fits * CLEARING.0.powi(self.stuck) - backlog).clamp(fits / 4.0, fits);
        State::Limiting(self)
    }
}
