//! The Markdown tables.

use lab::report::{Millis, matrix, table};
use lab::score::{Fate, Outcome};
use lab::workload::{FLOOD, ON_TIME, QUIET};

/// Scenarios with more classes of requests than this are shown only as a whole.
const MOST_CLASSES: usize = 4;

const RUN_COLUMNS: [&str; 4] = ["scenario", "shedder", "seed", "class"];
const SCORE_COLUMNS: [&str; 10] = [
    "offered",
    "on time %",
    "served %",
    "refused %",
    "timeouts",
    "failures",
    "p50",
    "p99",
    "to refusal",
    "reasons",
];
const DETAIL_COLUMNS: [&str; 5] =
    ["goodput %", "p50 after 1 s", "p99 after 1 s", "last refusal", "client lag"];

/// A table of scenarios by shedders: its title, its decimals, and the figure that it takes from a run.
type Matrix = (&'static str, usize, fn(&Outcome) -> f64);

const MATRICES: [Matrix; 7] = [
    ("Goodput, in percent", 1, |run| 100.0 * run.goodput()),
    ("Served however late, in percent", 2, |run| 100.0 * run.scored().served()),
    ("Refused, in percent", 2, |run| 100.0 * run.scored().refused()),
    ("p99 delay, in ms", 0, |run| 1e3 * run.scored().delay(0.99)),
    ("p99 delay after the first second, in ms", 0, |run| 1e3 * settled(&run.scored()).delay(0.99)),
    ("Quiet tenants served, in percent", 2, |run| 100.0 * run.served_of(QUIET).unwrap_or(f64::NAN)),
    ("Jain's index of slot time among floods", 3, |run| {
        run.scored_class(FLOOD).fairness().unwrap_or(f64::NAN)
    }),
];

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
    figures: [f64; MATRICES.len()],
}

impl Report {
    pub fn new(series: bool) -> Self {
        Self { series: series.then(Vec::new), ..Self::default() }
    }

    pub fn add(&mut self, shedder: &str, run: &Outcome) {
        let figures = MATRICES.map(|(.., figure)| figure(run));
        self.totals.push(Total { scenario: run.workload.name.clone(), shedder: shedder.into(), figures });
        self.add_class(shedder, None, &run.scored_streams());
        let classes = run.workload.classes();
        if (2..=MOST_CLASSES).contains(&classes.len()) {
            classes.iter().for_each(|class| self.add_class(shedder, Some(class), &run.class(class)));
        }
    }

    /// Adds the rows for the requests of one class, or of all.
    fn add_class(&mut self, shedder: &str, class: Option<&str>, requests: &Outcome) {
        let workload = &requests.workload;
        let labels =
            [&workload.name, shedder, &workload.seed.to_string(), class.unwrap_or("all")].map(String::from);
        let scored = requests.during(workload.scored.clone());
        let settled = settled(&scored);
        let behind = match scored.client_fell_behind() {
            true => format!(" (behind, {} unsent)", scored.count_of(Fate::Unsent)),
            false => String::new(),
        };
        let details = [
            class.map_or_else(|| format!("{:.1}", 100.0 * scored.goodput()), |_| "-".into()),
            Millis(settled.delay(0.5)).to_string(),
            Millis(settled.delay(0.99)).to_string(),
            Millis(requests.recovery().unwrap_or(f64::NAN)).to_string(),
            format!("{}{behind}", Millis(scored.client_lag())),
        ];
        self.details.push([&labels[..], &cells(&scored), &details].concat());

        if let Some(rows) = &mut self.series {
            for (start, second) in requests.series(1.0) {
                rows.push([&labels[..], &[start.to_string()], &cells(&second)].concat());
            }
        }
    }

    pub fn print(&self) {
        for (index, (title, decimals, _)) in MATRICES.into_iter().enumerate() {
            let totals = self.totals.iter();
            if totals.clone().all(|total| total.figures[index].is_nan()) {
                continue;
            }
            matrix(
                title,
                decimals,
                totals.map(|total| (&*total.scenario, &*total.shedder, total.figures[index])),
            );
        }
        let columns = [&RUN_COLUMNS[..], &SCORE_COLUMNS, &DETAIL_COLUMNS].concat();
        table("Each run", &columns, &self.details);
        println!(
            "Times are in ms. On time is a 200 delayed at most {} ms. Goodput is the work done on \
             time, out of the most possible.\np50 and p99 are delays of the 200s. \"To refusal\" is the \
             median latency of the 503s. \"Last refusal\" counts from the end\nof the overload. \
             \"Client lag\" is the p99 of how late the client sent.\n",
            ON_TIME * 1e3
        );
        if let Some(rows) = &self.series {
            let columns = [&RUN_COLUMNS[..], &["second"], &SCORE_COLUMNS].concat();
            table("Each second", &columns, rows);
        }
    }
}

/// Leaves out the first second of the scored time.
fn settled(scored: &Outcome) -> Outcome {
    scored.during(scored.workload.scored.start + 1.0..f64::INFINITY)
}

fn cells(requests: &Outcome) -> [String; SCORE_COLUMNS.len()] {
    let reasons = requests.reasons().into_iter().map(|(reason, count)| format!("{reason} {count}"));
    [
        requests.requests().to_string(),
        format!("{:.1}", 100.0 * requests.on_time()),
        format!("{:.2}", 100.0 * requests.served()),
        format!("{:.2}", 100.0 * requests.refused()),
        requests.count_of(Fate::TimedOut).to_string(),
        requests.count_of(Fate::Failed).to_string(),
        Millis(requests.delay(0.5)).to_string(),
        Millis(requests.delay(0.99)).to_string(),
        Millis(requests.time_to_refusal()).to_string(),
        reasons.collect::<Vec<_>>().join(", "),
    ]
}
