//! Measures the cases in interleaved rounds, and prints the tables.

use crate::cases::future_sizes;
use crate::driver::Case;

const ROUNDS: usize = 81;
/// The length of one case's part of a round. A short one is less likely to be interrupted.
const ROUND_NANOS: f64 = 2e6;

/// A case may add at most this share of what its peer adds: group, case, peer, share.
const TARGETS: [(&str, &str, &str, f64); 8] = [
    ("cloned", "concurrency", "tower", 0.5),
    ("cloned", "floor", "tower", 0.5),
    ("cloned", "shed", "vegas", 0.5),
    ("cloned", "cpu", "tower", 0.5),
    ("cloned", "gauge", "tower", 0.5),
    ("cloned", "slow-start", "tower", 0.5),
    ("cloned", "deadline", "tower", 0.5),
    ("refuse", "concurrency", "by-hand", 1.0),
];

/// Nanoseconds for each request.
struct Row<'a> {
    case: &'a Case,
    median: f64,
    /// These two are over the same figure of the group's baseline.
    added: f64,
    added_at_best: f64,
}

/// Each case with its number of requests, and its rounds from the quickest to the slowest.
fn interleave(cases: &[Case]) -> Vec<(&Case, u64, Vec<f64>)> {
    let nanos = |case: &Case, requests| case.run(requests).as_nanos() as f64 / requests as f64;
    // The first run visits every route.
    let sized = |case| (ROUND_NANOS / nanos(case, 2_000).min(nanos(case, 2_000))).max(1_000.0) as u64;
    let mut runs: Vec<_> = cases.iter().map(|case| (case, sized(case), Vec::new())).collect();
    for _ in 0..ROUNDS {
        for (case, requests, times) in &mut runs {
            // The other cases have had the caches since this one's last round.
            case.run(*requests);
            times.push(nanos(case, *requests));
        }
    }
    runs.iter_mut().for_each(|(.., times)| times.sort_by(f64::total_cmp));
    runs
}

fn measure(cases: &[Case]) -> Vec<Row<'_>> {
    let phases = cases.chunk_by(|one, next| one.keeps_records == next.keeps_records);
    let mut runs: Vec<_> = phases.flat_map(interleave).collect();
    runs.sort_by_key(|run| cases.iter().position(|case| case.group == run.0.group));
    let row = |&(case, _, ref times): &(_, _, Vec<f64>)| {
        let case: &Case = case;
        let (.., bare) = runs.iter().find(|run| run.0.group == case.group).expect("it finds itself");
        let median = times[ROUNDS / 2];
        Row { case, median, added: median - bare[ROUNDS / 2], added_at_best: times[0] - bare[0] }
    };
    runs.iter().map(row).collect()
}

pub fn print(cases: &[Case]) {
    let rows = measure(cases);
    println!("\nNanoseconds for each request: the median of {ROUNDS} interleaved rounds.\n");
    println!("| Group | Threads | Case | Total | Added | Added, best round |\n|---|--:|---|--:|--:|--:|");
    for Row { case: Case { group, name, .. }, median, added, added_at_best } in &rows {
        println!(
            "| {} | {} | {name} | {median:.0} | {added:.0} | {added_at_best:.0} |",
            group.name, group.threads
        );
    }

    let added = |group, threads, name| {
        let id = format!("{group}-{threads}/{name}");
        rows.iter().find(|row| row.case.id() == id).map(|row| row.added)
    };
    println!("\n| Added time | Target | One thread | Two threads |\n|---|--:|--:|--:|");
    for (group, name, peer, target) in TARGETS {
        let ratio = |threads| Some(added(group, threads, name)? / added(group, threads, peer)?);
        println!("| {group}: {name} over {peer} | {target:.2} | {} | {} |", cell(ratio(1)), cell(ratio(2)));
    }

    // The empty layer takes out what axum itself loses to a larger table.
    let own = |group, name| Some(added(group, 1, name)? - added(group, 1, "empty-layer")?);
    let ratio =
        |large: Option<f64>, small: Option<f64>| cell(large.zip(small).map(|(large, small)| large / small));
    println!("\n| Growth | Ratio of added time |\n|---|--:|");
    println!(
        "| a queue of 10,000 over one of 10 | {} |",
        ratio(added("queue", 1, "10000"), added("queue", 1, "10"))
    );
    for name in ["counted", "shed"] {
        let growth = ratio(own("axum-1000-routes", name), own("axum", name));
        println!("| {name} on 1,000 routes over 1 | {growth} |");
    }

    println!("\n| Response future | Bytes |\n|---|--:|");
    for (name, bytes) in future_sizes() {
        println!("| {name} | {bytes} |");
    }
}

fn cell(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |ratio| format!("{ratio:.2}"))
}
