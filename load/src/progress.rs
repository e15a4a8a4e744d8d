//! What a benchmark says while it runs.

use std::io;

use crate::{Millis, Run, Scenario};

/// Runs scenarios, and says on stderr how far along it is.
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

    /// [`run`](crate::run), with a line that names the run and gives its main figures.
    pub fn run(&mut self, scenario: &Scenario, shedder: &str, seed: u64) -> io::Result<Run> {
        self.begin(scenario, shedder, seed);
        crate::run(scenario, shedder, seed).inspect(|run| self.end(run))
    }

    /// Begins that line, for a run that the caller plays itself.
    pub fn begin(&mut self, scenario: &Scenario, shedder: &str, seed: u64) {
        self.started += 1;
        eprint!("[{}/{}] {}, {shedder}, seed {seed}: ", self.started, self.runs, scenario.name);
    }

    /// Ends it.
    pub fn end(&self, run: &Run) {
        let score = run.score();
        eprintln!(
            "goodput {:.1}%, refused {:.2}%, p99 {} ms{}",
            score.goodput(),
            score.refused_percent(),
            Millis(score.p99),
            if score.client_fell_behind() { " (the client fell behind)" } else { "" },
        );
    }
}
