//! A finished run, and the ways to slice it.

use std::{ops::Range, time::Duration};

use crate::{
    Scenario, Score,
    score::{Outcome, Record},
};

/// What happened to every request of a scenario. A request belongs to the time when it was due.
#[derive(Debug)]
pub struct Run {
    pub(crate) scenario: Scenario,
    pub(crate) records: Vec<Record>,
    pub(crate) first_refusal: Option<String>,
}

impl Run {
    /// The figures for the scored phases, onset included.
    pub fn score(&self) -> Score {
        self.between(self.scenario.scored_span(), None)
    }

    /// The figures for the scored phases after their first second, for all classes or for one.
    pub fn settled(&self, class: Option<&str>) -> Score {
        let Range { start, end } = self.scenario.scored_span();
        self.between(start + Duration::from_secs(1)..end, class)
    }

    /// The figures for any span of the run, for all scored streams or for one class. One class's
    /// goodput is measured against all of its requests.
    pub fn between(&self, span: Range<Duration>, class: Option<&str>) -> Score {
        let classes = self.scenario.classes();
        let records = self.records.iter().filter(|record| {
            span.contains(&record.due) && class.map_or(record.scored, |class| classes[record.class] == class)
        });
        let scored = self.scenario.scored_span();
        let limited = class.is_none() && span.start < scored.end && scored.start < span.end;
        let seconds = span.end.saturating_sub(span.start).as_secs_f64();
        let most = if limited { self.scenario.capacity * seconds } else { f64::INFINITY };
        Score::of(records, most, self.scenario.unit)
    }

    /// The figures for each whole `step` of the run, with the time when the step began.
    pub fn series(&self, step: Duration, class: Option<&str>) -> Vec<(Duration, Score)> {
        let starts = (0..).map(|index| step * index);
        starts
            .take_while(|&start| start + step <= self.scenario.length())
            .map(|start| (start, self.between(start..start + step, class)))
            .collect()
    }

    /// How long after the scored phases the last refusal came: zero if none did, and `None` if no
    /// traffic followed them.
    pub fn recovery(&self) -> Option<Duration> {
        let end = self.scenario.scored_span().end;
        (end < self.scenario.length()).then(|| self.last_refusal().unwrap_or_default().saturating_sub(end))
    }

    /// When the last 503 came, from the start of the run.
    pub fn last_refusal(&self) -> Option<Duration> {
        self.last(|outcome| matches!(outcome, Outcome::Refused { .. }))
    }

    /// When a request last failed or timed out, from the start of the run.
    pub fn last_failure(&self) -> Option<Duration> {
        self.last(|outcome| matches!(outcome, Outcome::Failed | Outcome::TimedOut))
    }

    fn last(&self, wanted: fn(&Outcome) -> bool) -> Option<Duration> {
        let records = self.records.iter().filter(|record| wanted(&record.outcome));
        records.map(|record| record.due + record.latency).max()
    }

    /// The headers of the first 503, one to a line.
    pub fn first_refusal(&self) -> Option<&str> {
        self.first_refusal.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cost, Stream};

    const fn ms(ms: u64) -> Duration {
        Duration::from_millis(ms)
    }

    /// A request to the first route, whose own cost is 50 ms.
    fn record(due: u64, latency: u64, outcome: Outcome) -> Record {
        Record {
            class: 0,
            scored: true,
            due: ms(due),
            lag: ms(0),
            latency: ms(latency),
            cost: ms(50),
            outcome,
        }
    }

    fn refused() -> Outcome {
        Outcome::Refused { reason: "full".into() }
    }

    /// Scored from 1 s to 3 s of four, in which time four requests could be served.
    fn run(records: impl IntoIterator<Item = Record>) -> Run {
        let streams = || ["/a", "/b"].map(|path| Stream::new(1.0, Cost::default()).path(path));
        let scenario = Scenario::new("test")
            .unscored(1.0, streams())
            .scored(2.0, streams())
            .unscored(1.0, streams())
            .capacity(2.0);
        Run { scenario, records: records.into_iter().collect(), first_refusal: None }
    }

    #[test]
    fn goodput_is_timely_answers_over_capacity() {
        let run = run([
            record(999, 50, Outcome::Served),
            record(1000, 250, Outcome::Served),
            record(1100, 251, Outcome::Served),
            record(1200, 1000, Outcome::TimedOut),
            record(1300, 7, refused()),
            record(2999, 60, Outcome::Served),
            record(3000, 50, Outcome::Served),
        ]);
        let score = run.score();
        assert_eq!((score.offered, score.served, score.timeouts), (5, 3, 1));
        assert_eq!((score.goodput(), score.refused_percent()), (50.0, 20.0));
        assert_eq!((score.p50, score.p99), (Some(ms(200)), Some(ms(201))));
        assert_eq!((score.time_to_refusal, score.reasons["full"]), (Some(ms(7)), 1));
        assert_eq!(run.settled(None).p99, Some(ms(10)));
        let series = run.series(ms(1000), None);
        assert!(series.iter().map(|(_, score)| score.offered).eq([1, 4, 1, 1]));
    }

    #[test]
    fn perfect_is_never_more_than_was_offered() {
        assert_eq!(run([record(1500, 50, Outcome::Served)]).score().goodput(), 100.0);
    }

    #[test]
    fn routes_are_scored_apart() {
        let other = Record { class: 1, ..record(1500, 1, refused()) };
        let run = run([record(1500, 50, Outcome::Served), other]);
        let goodput = |path| run.between(ms(1000)..ms(3000), Some(path)).goodput();
        assert_eq!((goodput("/a"), goodput("/b")), (100.0, 0.0));
    }

    #[test]
    fn an_unscored_stream_counts_only_in_its_class() {
        let other = Record { class: 1, scored: false, ..record(1500, 1, refused()) };
        let run = run([record(1500, 50, Outcome::Served), other]);
        assert_eq!(run.score().served_percent(), 100.0);
        assert_eq!(run.between(ms(1000)..ms(3000), Some("/b")).refused(), 1);
    }

    #[test]
    fn work_is_weighed_by_its_cost() {
        let costing = |cost, outcome| Record { cost: ms(cost), ..record(1500, cost, outcome) };
        let goodput = |slots| {
            let mut run = run([costing(1000, Outcome::Served), costing(3000, refused())]);
            run.scenario = run.scenario.work_capacity(slots);
            run.score().goodput()
        };
        // In the two scored seconds, one slot can do half of the work on offer and ten can do it all.
        assert_eq!((goodput(1), goodput(10)), (50.0, 25.0));
    }

    #[test]
    fn a_timeout_is_a_failure_and_a_refusal_is_not() {
        let failures = [record(1500, 5, Outcome::Failed), record(1000, 1000, Outcome::TimedOut)];
        let run = run(failures.into_iter().chain([record(3000, 5, refused())]));
        assert_eq!((run.last_failure(), run.last_refusal()), (Some(ms(2000)), Some(ms(3005))));
    }

    #[test]
    fn recovery_ends_with_the_last_refusal() {
        assert_eq!(run([record(2000, 5, refused())]).recovery(), Some(ms(0)));
        assert_eq!(run([record(3200, 5, refused())]).recovery(), Some(ms(205)));
    }

    #[test]
    fn a_late_client_is_reported() {
        let punctual = record(1500, 90, Outcome::Served);
        let late = Record { lag: ms(40), ..punctual.clone() };
        assert!(!run([punctual]).score().client_fell_behind());
        assert!(run([late]).score().client_fell_behind());
        assert!(run([record(1500, 0, Outcome::Unsent)]).score().client_fell_behind());
    }
}
