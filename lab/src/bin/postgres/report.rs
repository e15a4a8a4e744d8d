//! The Markdown tables.

use std::time::Duration;

use load::{Millis, ON_TIME, Run, Scenario, Score, matrix};

#[derive(Default)]
pub struct Report {
    totals: Vec<Entry<Score>>,
    routes: Vec<Entry<Score>>,
    recoveries: Vec<Entry<Duration>>,
}

/// What one run adds to a row.
struct Entry<T> {
    row: String,
    contestant: &'static str,
    value: T,
}

impl Report {
    /// `returned` is when the database came back, if it was down.
    pub fn add(
        &mut self,
        scenario: &Scenario,
        contestant: &'static str,
        run: &Run,
        returned: Option<Duration>,
    ) {
        let name = &scenario.name;
        self.totals.push(Entry { row: name.clone(), contestant, value: run.score() });
        for route in scenario.classes() {
            let value = run.between(scenario.scored_span(), Some(&route));
            self.routes.push(Entry { row: format!("{name} {route}"), contestant, value });
        }
        if let Some(returned) = returned {
            for (event, time) in [("refusal", run.last_refusal()), ("failure", run.last_failure())] {
                let value = time.unwrap_or_default().saturating_sub(returned);
                self.recoveries.push(Entry { row: format!("{name}, last {event}"), contestant, value });
            }
        }
    }

    pub fn print(&self) {
        let Self { totals, routes, recoveries } = self;
        print("Goodput in work, in percent", 1, totals, |score| Some(score.goodput()));
        print("Requests on time, in percent", 1, totals, |score| Some(score.on_time_percent()));
        print("Served however late, in percent", 1, routes, |score| Some(score.served_percent()));
        print("p99 delay, in ms", 0, routes, |score| Millis(score.p99).number());
        println!(
            "Each cell is the median of the seeds. Delay is a 200's latency less its own cost, and on time is \
             at most {ON_TIME:?}.\nGoodput is the cost of the on-time answers, out of what the pool could \
             do or was offered, whichever is less.\nThe locked route is left out of the first two tables.\n"
        );
        if !recoveries.is_empty() {
            print("Time since the database's return, in ms", 0, recoveries, |&time| {
                Millis(Some(time)).number()
            });
            println!(
                "A refusal is a 503, from a layer or from the pool's timeout. A failure is any other error, \
                 or a caller that gave up.\nZero means that none came after the return.\n"
            );
        }
    }
}

fn print<T>(title: &str, decimals: usize, entries: &[Entry<T>], figure: fn(&T) -> Option<f64>) {
    matrix(
        title,
        decimals,
        entries.iter().map(|entry| (&*entry.row, entry.contestant, figure(&entry.value))),
    );
}
