//! What a benchmark says while it runs.

use std::io;

use super::Millis;
use crate::{score::Outcome, socket, workload::Workload};

/// Plays workloads on sockets, and says on stderr how far along it is.
#[derive(Debug)]
pub struct Progress {
    started: usize,
    runs: usize,
}

impl Progress {
    /// Announces `runs` that take `seconds` in all.
    pub fn new(runs: usize, seconds: f64) -> Self {
        eprintln!("{runs} runs, about {:.1} minutes", seconds / 60.0);
        Self { started: 0, runs }
    }

    /// [`socket::run`], with a line that names the run and gives its main figures.
    pub fn run(&mut self, workload: &Workload, shedder: &str) -> io::Result<Outcome> {
        self.begin(workload, shedder);
        socket::run(workload, shedder).inspect(|outcome| self.end(outcome))
    }

    /// Begins that line, for a run that the caller plays itself.
    pub fn begin(&mut self, workload: &Workload, shedder: &str) {
        self.started += 1;
        eprint!("[{}/{}] {}, {shedder}, seed {}: ", self.started, self.runs, workload.name, workload.seed);
    }

    /// Ends it.
    pub fn end(&self, outcome: &Outcome) {
        let scored = outcome.scored();
        eprintln!(
            "goodput {:.1}%, refused {:.2}%, p99 {} ms{}",
            100.0 * outcome.goodput(),
            100.0 * scored.refused(),
            Millis(scored.delay(0.99)),
            if scored.client_fell_behind() { " (the client fell behind)" } else { "" },
        );
    }
}
