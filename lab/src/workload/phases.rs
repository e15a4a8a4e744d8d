//! Writing a workload as a row of phases, each with streams of its own.

use super::{Resource, Stream, Workload};

/// How long the callers of a phase wait in all, unless their stream has a patience.
const PATIENCE: f64 = 1.0;

impl Workload {
    /// One with no traffic yet, to add phases to.
    pub fn named(name: impl Into<String>, resources: impl IntoIterator<Item = Resource>) -> Self {
        Self { name: name.into(), ..Self::new(resources, [], 0.0..0.0) }
    }

    /// Adds a phase that sets the scene, or shows the recovery, and does not count.
    pub fn unscored_phase(mut self, seconds: f64, streams: impl IntoIterator<Item = Stream>) -> Self {
        let end = self.append(seconds, streams);
        if self.scored.is_empty() {
            self.scored = end..end;
        } else {
            self.after += seconds;
        }
        self
    }

    /// Adds a phase that counts.
    pub fn scored_phase(mut self, seconds: f64, streams: impl IntoIterator<Item = Stream>) -> Self {
        assert!(self.after == 0.0, "scored phases must follow one another");
        self.scored.end = self.append(seconds, streams);
        self
    }

    /// Returns when the new streams end.
    fn append(&mut self, seconds: f64, streams: impl IntoIterator<Item = Stream>) -> f64 {
        let span = self.end()..self.end() + seconds;
        for mut stream in streams {
            stream.patience.get_or_insert(PATIENCE);
            self.streams.push(stream.during(span.clone()));
        }
        span.end
    }
}
