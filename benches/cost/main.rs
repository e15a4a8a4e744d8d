//! What each layer adds to a request, beside its peers.
//!
//! `cargo bench --bench cost` runs criterion on each case, and then prints Markdown tables from
//! short interleaved rounds, so that drift in the machine touches every case alike.
//!
//! - `-- --tables [filter]` prints only the tables, for the cases whose names contain the filter.
//!   With `part-`, those are the optional parts, and with `client-` the client layer.
//! - `-- --repeat <case> <requests>` only runs one case, for a profiler or `valgrind --tool=callgrind`.
//! - Any other arguments go to criterion.

mod cases;
mod clients;
mod driver;
mod floor;
mod frameworks;
mod parts;
mod report;
mod stacks;

use criterion::Criterion;
use driver::Case;
use std::time::Duration;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    // `cargo test --benches` does not pass this.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).filter(|&a| a != "--bench").collect();
    let mut cases = cases::all();
    match arguments[..] {
        ["--repeat", id, requests] => {
            let case = cases.iter().find(|case| case.id() == id).expect("a case that `--list` names");
            case.run(requests.parse().expect("a number of requests"));
        }
        ["--tables"] => report::print(&cases),
        ["--tables", filter] => {
            cases.retain(|case| case.id().contains(filter));
            report::print(&cases);
        }
        [] => {
            run_criterion(&cases);
            report::print(&cases);
        }
        _ => run_criterion(&cases),
    }
}

fn run_criterion(cases: &[Case]) {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(250))
        .sample_size(20)
        .nresamples(2_000)
        .configure_from_args();
    for case in cases {
        criterion.bench_function(&case.id(), |bencher| bencher.iter_custom(|requests| case.run(requests)));
    }
    criterion.final_summary();
}
