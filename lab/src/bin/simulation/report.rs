//! The tables.

use crate::groups::{Group, Measure};
use lab::workload::{Reply, Stream, Workload};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// So many of the worst runs are listed under a table.
const WORST: usize = 12;

/// One run, by one measure.
pub struct Row {
    pub family: &'static str,
    pub seed: u64,
    pub workload: Arc<Workload>,
    /// What it passes or fails by, and a figure beside that.
    pub figure: f64,
    pub second: Option<f64>,
}

impl Group {
    /// The lines of the table that a run counts in.
    fn classes(&self, row: &Row) -> Vec<String> {
        let mut classes = vec!["(all)".into(), row.family.into()];
        if self.by_resource {
            let resource = &row.workload.resources[0];
            let is_large = resource.at(row.workload.scored.end).slots >= 4;
            classes.push(if is_large { "(4 slots or more)" } else { "(1 to 3 slots)" }.into());
            classes.push(format!("({:?})", resource.kind));
        }
        classes
    }

    pub fn print<'a>(&self, measure: &Measure, rows: impl Iterator<Item = &'a Row>) {
        let &Measure { figure: (figure, _), second, scale, mark, more_is_better } = measure;
        let second = second.map(|(name, _)| name);
        let merit = |figure: f64| if more_is_better { figure } else { -figure };
        let slowed = |row: &Row| if more_is_better { 0.0 } else { row.second.unwrap_or(0.0) };
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by(|a, b| {
            merit(a.figure).total_cmp(&merit(b.figure)).then(slowed(b).total_cmp(&slowed(a)))
        });
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        for &row in &rows {
            self.classes(row).into_iter().for_each(|class| classes.entry(class).or_default().push(row));
        }
        if classes.is_empty() {
            return;
        }
        let (name, more) = (self.name, second.map_or(String::new(), |second| format!(" Mean {second}, % |")));
        println!(
            "| {name} | Runs | Runs that pass the mark of {}, % | Mean {figure} | Worst |{more}",
            mark * scale
        );
        println!("|---|--:|--:|--:|--:|{}", if second.is_some() { "--:|" } else { "" });
        for (class, rows) in classes {
            let passed = mean(rows.iter().map(|row| f64::from(u8::from(merit(row.figure) >= merit(mark)))));
            let (average, worst) = (scale * mean(rows.iter().map(|row| row.figure)), scale * rows[0].figure);
            let more =
                second.map(|_| format!(" {:.2} |", 100.0 * mean(rows.iter().filter_map(|row| row.second))));
            let (runs, more) = (rows.len(), more.unwrap_or_default());
            println!("| {class} | {runs} | {:.1} | {average:.2} | {worst:.2} |{more}", 100.0 * passed);
        }
        println!();
        for row in rows.iter().take(WORST) {
            let named = second.zip(row.second);
            let second =
                named.map_or(String::new(), |(name, value)| format!("; {name}, %: {:.2}", 100.0 * value));
            println!(
                "{} {}: {figure}: {:.2}{second}. {}",
                row.family,
                row.seed,
                scale * row.figure,
                describe(&row.workload)
            );
        }
        println!();
    }
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The first resource and its load, halfway through the scored time.
pub fn describe(workload: &Workload) -> String {
    let (resource, time) = (&workload.resources[0], workload.scored.start.midpoint(workload.scored.end));
    let (condition, ours) =
        (resource.at(time), workload.streams.iter().filter(|stream| stream.resource == 0));
    let work = |stream: &Stream| {
        stream.rate() * (stream.cost.mean() * condition.slowdown + condition.acquire.mean())
    };
    let work: f64 = ours.clone().filter(|stream| stream.span.contains(&time)).map(work).sum();
    let first =
        ours.max_by(|a, b| a.cost.mean().total_cmp(&b.cost.mean())).expect("the first resource is used");
    format!(
        "{:?} of {} at {:.1}x, {:.4?} slowed {:.1}x, after a wait of {:.3} s, {} routes on {} resources, timeout {:.1} s{}",
        resource.kind,
        condition.slots,
        work / condition.slots as f64,
        first.cost,
        condition.slowdown,
        first.lead.mean(),
        workload.routes(),
        workload.resources.len(),
        workload.timeout,
        extras(workload, condition.acquire.mean()),
    )
}

/// What only some families have.
fn extras(workload: &Workload, acquire: f64) -> String {
    let callers: BTreeSet<_> = workload.streams.iter().map(|stream| stream.caller).collect();
    let reply =
        workload.streams.iter().map(|stream| stream.reply).rfind(|reply| !matches!(reply, Reply::Whole));
    let extras = [
        workload.has_callers().then(|| format!(", {} callers", callers.len())),
        (acquire > 0.0).then(|| format!(", acquire {acquire:.3} s")),
        reply.map(|reply| format!(", {reply:.1?}")),
    ];
    extras.into_iter().flatten().collect()
}
