//! The Markdown tables.

use lab::{report::matrix, score::Outcome, workload::ON_TIME};

#[derive(Default)]
pub struct Report {
    totals: Vec<Entry<Outcome>>,
    routes: Vec<Entry<Outcome>>,
    recoveries: Vec<Entry<f64>>,
}

/// What one run adds to a row.
struct Entry<T> {
    row: String,
    shedder: &'static str,
    value: T,
}

impl Report {
    /// `returned` is when the database came back, if it was down.
    pub fn add(&mut self, shedder: &'static str, run: &Outcome, returned: Option<f64>) {
        let name = &run.workload.name;
        self.totals.push(Entry { row: name.clone(), shedder, value: run.scored() });
        for route in run.workload.classes() {
            let value = run.scored_class(&route);
            self.routes.push(Entry { row: format!("{name} {route}"), shedder, value });
        }
        if let Some(returned) = returned {
            for (event, time) in [("refusal", run.last_refusal()), ("failure", run.last_failure())] {
                let value = (time - returned).max(0.0);
                self.recoveries.push(Entry { row: format!("{name}, last {event}"), shedder, value });
            }
        }
    }

    pub fn print(&self) {
        let Self { totals, routes, recoveries } = self;
        print("Goodput, in percent", 1, totals, |run| 100.0 * run.goodput());
        print("Requests on time, in percent", 1, totals, |run| 100.0 * run.on_time());
        print("Served however late, in percent", 1, routes, |run| 100.0 * run.served());
        print("p99 delay, in ms", 0, routes, |run| 1e3 * run.delay(0.99));
        println!(
            "Each cell is the median of the seeds. Delay is a 200's latency less its own cost, and on time is \
             at most {} ms.\nGoodput is the cost of the on-time answers, out of what the pool could \
             do or was offered, whichever is less.\nThe locked route and cache hits are left out of the first two tables.\n",
            ON_TIME * 1e3
        );
        if !recoveries.is_empty() {
            print("Time since the database's return, in ms", 0, recoveries, |&time| 1e3 * time);
            println!(
                "A refusal is a 503, from a layer or from the pool's timeout. A failure is any other error, \
                 or a caller that gave up.\nZero means that none came after the return.\n"
            );
        }
    }
}

fn print<T>(title: &str, decimals: usize, entries: &[Entry<T>], figure: fn(&T) -> f64) {
    matrix(title, decimals, entries.iter().map(|entry| (&*entry.row, entry.shedder, figure(&entry.value))));
}
