//! A table of figures by servers, with their marks.

use crate::{options::Options, server::Front};
use lab::report::{median, table};
use std::io;

#[derive(Clone, Copy)]
pub enum Mark {
    None,
    AtLeast(f64),
    Above(f64),
    AtMost(f64),
}

pub struct Figure {
    name: &'static str,
    value: f64,
    mark: Mark,
}

impl Figure {
    pub fn new(name: &'static str, value: f64, mark: Mark) -> Self {
        Self { name, value, mark }
    }
}

/// Runs `trial` for each server and seed, and prints the medians. The mark is for the listener.
pub fn compare(
    title: &str,
    options: &Options,
    trial: impl Fn(Front, u64) -> io::Result<Vec<Figure>>,
) -> io::Result<()> {
    let trials = |&front| options.seeds.clone().map(|seed| trial(front, seed)).collect();
    let fronts: Vec<Vec<_>> = options.fronts.iter().map(trials).collect::<io::Result<_>>()?;
    let row = |(index, figure): (usize, &Figure)| {
        let middle = |trials: &Vec<Vec<Figure>>| {
            median(trials.iter().map(|figures| figures[index].value).collect()).unwrap_or(f64::NAN)
        };
        let values: Vec<_> = fronts.iter().map(middle).collect();
        let verdict = judge(figure.mark, values[values.len() - 1]);
        [figure.name.into()].into_iter().chain(values.into_iter().map(cell)).chain([verdict]).collect()
    };
    let rows: Vec<_> = fronts[0][0].iter().enumerate().map(row).collect();
    let names: Vec<_> = options.fronts.iter().map(|front| front.name()).collect();
    table(title, &[&["figure"], &names[..], &["mark"]].concat(), &rows);
    Ok(())
}

fn cell(value: f64) -> String {
    if value.is_finite() { format!("{value:.1}").trim_end_matches(".0").into() } else { "-".into() }
}

fn judge(mark: Mark, value: f64) -> String {
    let (words, bound, is_met) = match mark {
        Mark::None => return String::new(),
        Mark::AtLeast(bound) => ("at least", bound, value >= bound),
        Mark::Above(bound) => ("above", bound, value > bound),
        Mark::AtMost(bound) => ("at most", bound, value <= bound),
    };
    format!("{words} {bound}: {}", if is_met { "met" } else { "MISSED" })
}
