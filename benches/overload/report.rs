//! The Markdown tables.

use std::time::Duration;

use load::{Millis, ON_TIME, Run, Scenario, Score, matrix, table};

/// Scenarios with more classes of requests than this are shown only as a whole.
const MOST_CLASSES: usize = 4;

const RUN_COLUMNS: [&str; 4] = ["scenario", "shedder", "seed", "class"];
const SCORE_COLUMNS: [&str; 10] = [
    "offered",
    "goodput %",
    "served %",
    "refused %",
    "timeouts",
    "failures",
    "p50",
    "p99",
    "to refusal",
    "reasons",
];
const DETAIL_COLUMNS: [&str; 4] = ["p50 after 1 s", "p99 after 1 s", "last refusal", "client lag"];

type Row = Vec<String>;

#[derive(Default)]
pub struct Report {
    totals: Vec<Total>,
    details: Vec<Row>,
    series: Option<Vec<Row>>,
}

/// One run as a whole.
struct Total {
    scenario: String,
    shedder: String,
    score: Score,
    settled: Score,
}

impl Report {
    pub fn new(series: bool) -> Self {
        Self { series: series.then(Vec::new), ..Self::default() }
    }

    pub fn add(&mut self, scenario: &Scenario, shedder: &str, seed: u64, run: &Run) {
        let classes = scenario.classes();
        let apart = classes.iter().filter(|_| (2..=MOST_CLASSES).contains(&classes.len()));
        for class in [None].into_iter().chain(apart.map(|class| Some(class.as_str()))) {
            let name = class.unwrap_or("all");
            let labels = [&scenario.name, shedder, &seed.to_string(), name].map(String::from);
            let span = scenario.scored_span();
            let (score, settled) = (run.between(span, class), run.settled(class));
            let behind = match score.client_fell_behind() {
                true => format!(" (behind, {} unsent)", score.unsent),
                false => String::new(),
            };
            let details = [
                Millis(settled.p50).to_string(),
                Millis(settled.p99).to_string(),
                Millis(run.recovery().filter(|_| class.is_none())).to_string(),
                format!("{}{behind}", Millis(score.client_lag)),
            ];
            self.details.push([&labels[..], &cells(&score), &details].concat());

            if let Some(rows) = &mut self.series {
                for (start, score) in run.series(Duration::from_secs(1), class) {
                    rows.push([&labels[..], &[start.as_secs().to_string()], &cells(&score)].concat());
                }
            }
            if class.is_none() {
                let (scenario, shedder) = (scenario.name.clone(), shedder.into());
                self.totals.push(Total { scenario, shedder, score, settled });
            }
        }
    }

    pub fn print(&self) {
        self.matrix("Goodput, in percent", 1, |total| Some(total.score.goodput()));
        self.matrix("Served however late, in percent", 2, |total| Some(total.score.served_percent()));
        self.matrix("Refused, in percent", 2, |total| Some(total.score.refused_percent()));
        self.matrix("p99 delay, in ms", 0, |total| Millis(total.score.p99).number());
        self.matrix("p99 delay after the first second, in ms", 0, |total| Millis(total.settled.p99).number());
        let columns = [&RUN_COLUMNS[..], &SCORE_COLUMNS, &DETAIL_COLUMNS].concat();
        table("Each run", &columns, &self.details);
        println!(
            "Times are in ms. Goodput counts the 200s delayed at most {ON_TIME:?}; a single class's is \
             out of all its requests.\np50 and p99 are delays of the 200s. \"To refusal\" is the \
             median latency of the 503s. \"Last refusal\" counts from the end\nof the overload. \
             \"Client lag\" is the p99 of how late the client sent.\n"
        );
        if let Some(rows) = &self.series {
            let columns = [&RUN_COLUMNS[..], &["second"], &SCORE_COLUMNS].concat();
            table("Each second", &columns, rows);
        }
    }

    fn matrix(&self, title: &str, decimals: usize, figure: fn(&Total) -> Option<f64>) {
        let figures = self.totals.iter().map(|total| (&*total.scenario, &*total.shedder, figure(total)));
        matrix(title, decimals, figures);
    }
}

fn cells(score: &Score) -> [String; SCORE_COLUMNS.len()] {
    let reasons = score.reasons.iter().map(|(reason, count)| format!("{reason} {count}"));
    [
        score.offered.to_string(),
        format!("{:.1}", score.goodput()),
        format!("{:.2}", score.served_percent()),
        format!("{:.2}", score.refused_percent()),
        score.timeouts.to_string(),
        score.failures.to_string(),
        Millis(score.p50).to_string(),
        Millis(score.p99).to_string(),
        Millis(score.time_to_refusal).to_string(),
        reasons.collect::<Vec<_>>().join(", "),
    ]
}
