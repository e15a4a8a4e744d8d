//! The tables.

use lab::report::{Millis, median, table};
use lab::score::{Fate, Outcome};
use lab::services::{Case, Figure, Layers, Size};

/// The seconds in a row of a series.
const STEP: f64 = 1.0;

/// One seed's figures, with the layers and without.
pub struct Trial {
    pub seed: u64,
    pub size: Size,
    pub with: Vec<Figure>,
    pub without: Vec<Figure>,
}

pub fn print(case: &Case, trials: &[Trial], each: bool) {
    for trial in trials.iter().filter(|_| each) {
        let Trial { seed, size, .. } = trial;
        let title = format!("{}, seed {seed}: {} slots of {} ms", case.name, size.slots, Millis(size.cost));
        print_figures(&title, std::slice::from_ref(trial));
    }
    print_figures(&format!("{}: {}", case.name, case.about), trials);
}

fn print_figures(title: &str, trials: &[Trial]) {
    let row = |(index, figure): (usize, &Figure)| {
        let missed = trials.iter().filter(|trial| !trial.with[index].meets_its_mark());
        vec![
            figure.name.clone(),
            spread(trials.iter().map(|trial| trial.with[index].value).collect()),
            spread(trials.iter().map(|trial| trial.without[index].value).collect()),
            figure.mark.map(|mark| mark.to_string()).unwrap_or_default(),
            missed.map(|trial| trial.seed.to_string()).collect::<Vec<_>>().join(" "),
        ]
    };
    let rows: Vec<_> = trials[0].with.iter().enumerate().map(row).collect();
    let [with, without] = Layers::ALL.map(Layers::name);
    table(title, &["figure", with, without, "mark", "seeds that miss it"], &rows);
}

/// The median, and the range if there is one.
fn spread(values: Vec<f64>) -> String {
    let [least, most] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(f64::NAN, pick));
    let median = median(values).unwrap_or(f64::NAN);
    if least < most { format!("{median:.2} ({least:.2} to {most:.2})") } else { format!("{median:.2}") }
}

pub fn print_series(tasks: &Outcome) {
    let row = |(from, slice): (f64, Outcome)| {
        let shares =
            [slice.served(), slice.refused(), slice.timed_out()].map(|it| format!("{:.1}", 100.0 * it));
        let counts = [from.to_string(), slice.requests().to_string()];
        counts.into_iter().chain(shares).chain([Millis(slice.delay(0.99)).to_string()]).collect()
    };
    let rows: Vec<_> = tasks.series(STEP).into_iter().map(row).collect();
    // Seeds are played side by side, and their tables must not mix.
    let _whole = std::io::stdout().lock();
    let columns = ["from, s", "tasks", "served, %", "refused, %", "timed out, %", "p99 delay, ms"];
    table(&format!("{}, seed {}", tasks.workload.name, tasks.workload.seed), &columns, &rows);
}

pub fn warn_of_lag(tasks: &Outcome, layers: Layers) {
    if tasks.client_fell_behind() {
        eprintln!(
            "{}, {} the layers: the driver fell behind, with a p99 lag of {} ms and {} of {} tasks unsent",
            tasks.workload.name,
            layers.name(),
            Millis(tasks.client_lag()),
            tasks.count_of(Fate::Unsent),
            tasks.requests(),
        );
    }
}
