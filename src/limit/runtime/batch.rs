//! How many requests one turn of the event loop should start. Times are in seconds.

/// The handler time that fills a turn: long beside a poll of the driver, short beside a caller's
/// patience.
const BUDGET: f64 = 0.005;
/// When this many fit a turn, tokio's own turns are shorter than ours and the queue adds nothing.
const UNLIMITED: f64 = 128.0;
/// The cost is a mean over about this many requests.
const MEMORY: f64 = 32.0;
/// After this long without a measurement, the traffic may be other traffic.
const STALE: f64 = 1.0;

#[derive(Debug, Default)]
pub(super) struct Batch {
    /// Time inside handlers and the requests that it served, both fading.
    spent: f64,
    requests: f64,
    /// Handler time since the last turn ended.
    spent_in_turn: f64,
    /// What the rest of the runtime takes of a turn, fading.
    others: f64,
    size: f64,
    measured_at: f64,
    /// Requests were waiting then, so the time since was not idle.
    crowded: bool,
}

impl Batch {
    pub(super) fn new(now: f64) -> Self {
        Self { measured_at: now, ..Self::default() }
    }

    /// Whether handlers have yet to fill this turn. If so it is long for some other reason.
    pub(super) fn has_room(&self) -> bool {
        self.spent_in_turn < BUDGET
    }

    /// Takes in a piece of a handler's work, which may be its `first`.
    pub(super) fn spend(&mut self, seconds: f64, first: bool) {
        self.requests += f64::from(first);
        if self.requests > MEMORY {
            self.spent *= MEMORY / self.requests;
            self.requests = MEMORY;
        }
        self.spent += seconds;
        self.spent_in_turn += seconds;
    }

    pub(super) fn is_stale(&self, now: f64) -> bool {
        now - self.measured_at > STALE
    }

    /// Takes in a request whose turn has ended, and gives the new size for each worker. `None` is
    /// no limit.
    pub(super) fn end_turn(&mut self, now: f64, workers: usize, crowded: bool) -> Option<usize> {
        let elapsed = now - std::mem::replace(&mut self.measured_at, now);
        // Tasks that are not requests may fill the loop, and refusing would not shorten them. So
        // requests may take twice as long as those do.
        let spent = std::mem::take(&mut self.spent_in_turn);
        if std::mem::replace(&mut self.crowded, crowded) && spent > 0.0 {
            self.others += ((elapsed * workers as f64 - spent).max(0.0) - self.others) / 16.0;
        }
        let cost = self.spent / self.requests.max(1.0);
        // Growing by one for each request doubles the size each turn, so a wrong cost is cheap.
        let fits = BUDGET.max(2.0 * self.others) / cost;
        self.size = fits.min(self.size + 1.0 / workers as f64).clamp(1.0, UNLIMITED);
        (self.size < UNLIMITED || cost * UNLIMITED > BUDGET).then_some(self.size as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs crowded turns of handlers that cost this much, in two pieces, beside `others` for each
    /// worker. Gives the size after each turn.
    fn sizes(batch: &mut Batch, cost: f64, others: f64, workers: usize, turns: usize) -> Vec<Option<usize>> {
        let turn = |_| {
            let size = (batch.size as usize).max(1);
            for first in [true, false].repeat(size * workers) {
                batch.spend(cost / 2.0, first);
            }
            let now = batch.measured_at + size as f64 * cost + others;
            (0..size * workers).map(|_| batch.end_turn(now, workers, true)).last().flatten()
        };
        (0..turns).map(turn).collect()
    }

    #[test]
    fn a_batch_doubles_until_it_fills_the_budget_and_follows_the_cost() {
        for workers in [1, 4] {
            let batch = &mut Batch::new(100.0);
            assert_eq!(sizes(batch, 0.0003, 0.0, workers, 6), [1, 2, 4, 8, 16, 16].map(Some));
            assert_eq!(sizes(batch, 0.002, 0.0, workers, 50)[49], Some(2));
            assert_eq!(sizes(batch, 0.02, 0.0, workers, 50)[49], Some(1));
        }
    }

    #[test]
    fn requests_may_take_twice_as_long_as_other_tasks_do() {
        for (workers, size) in [(1, 20), (2, 40)] {
            assert_eq!(sizes(&mut Batch::new(100.0), 0.001, 0.0104, workers, 200)[199], Some(size));
        }
        let mut idle = Batch::new(100.0);
        for turn in 1..100 {
            idle.spend(0.002, true);
            assert!(idle.end_turn(100.0 + f64::from(turn), 1, false) <= Some(2), "idling is no task");
        }
    }

    #[test]
    fn only_cheap_handlers_go_unlimited() {
        assert_eq!(sizes(&mut Batch::new(100.0), 0.00003, 0.0, 1, 9)[6..], [Some(64), None, None]);
        assert_eq!(sizes(&mut Batch::new(100.0), 0.001, 1.0, 1, 20)[19], Some(128));
    }

    #[test]
    fn a_turn_has_room_until_handlers_fill_it_and_a_measure_lasts_a_second() {
        let mut batch = Batch::new(100.0);
        let mut has_room_after = |seconds| {
            batch.spend(seconds, true);
            batch.has_room()
        };
        assert_eq!([0.003, 0.003].map(&mut has_room_after), [true, false]);
        batch.end_turn(101.0, 1, false);
        assert!(batch.has_room() && !batch.is_stale(101.9) && batch.is_stale(102.1));
    }
}
