//! Markdown tables, on stdout.

type Row = Vec<String>;

/// Prints scenarios by shedders, each in the order of its first appearance. A figure comes with its
/// scenario and its shedder, and a cell has the median of its figures: one for each seed.
/// NaN is no figure.
pub fn matrix<'a>(title: &str, decimals: usize, figures: impl IntoIterator<Item = (&'a str, &'a str, f64)>) {
    let figures: Vec<_> = figures.into_iter().collect();
    let scenarios = distinct(figures.iter().map(|&(scenario, ..)| scenario));
    let shedders = distinct(figures.iter().map(|&(_, shedder, _)| shedder));
    let row = |scenario: &str| {
        let cell = |&shedder: &&str| {
            let seeds = figures.iter().filter(|&&(row, column, _)| (row, column) == (scenario, shedder));
            let median =
                median(seeds.map(|&(.., figure)| figure).filter(|figure| !figure.is_nan()).collect());
            median.map_or("-".into(), |median| format!("{median:.decimals$}"))
        };
        [scenario.into()].into_iter().chain(shedders.iter().map(cell)).collect()
    };
    let rows: Vec<_> = scenarios.into_iter().map(row).collect();
    table(title, &[&["scenario"], &shedders[..]].concat(), &rows);
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|&name| seen.insert(name)).collect()
}

/// `None` of no values.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some((values[(values.len() - 1) / 2] + upper) / 2.0)
}

/// Prints a table with padded columns, so that it reads as well in a terminal as on a page.
pub fn table(title: &str, columns: &[&str], rows: &[Row]) {
    let widest =
        |index: usize| rows.iter().map(|row| row[index].len()).fold(columns[index].len(), usize::max);
    let widths: Vec<_> = (0..columns.len()).map(widest).collect();
    let head: Row = columns.iter().map(|column| column.to_string()).collect();
    let rule: Row = widths.iter().map(|&width| "-".repeat(width)).collect();

    println!("## {title}\n");
    for row in [&head, &rule].into_iter().chain(rows) {
        let padded = row.iter().zip(&widths).map(|(cell, width)| format!("| {cell:width$} "));
        println!("{}|", padded.collect::<String>());
    }
    println!();
}
