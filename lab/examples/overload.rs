//! Overloads a real axum server fourfold, first bare and then behind `ShedLayer::new()`.
//!
//! ```text
//! cargo run --release --example overload
//! ```
//!
//! The server is this same program, started again, and listens only on loopback.

use std::{
    io,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use lab::report::Millis;
use lab::score::{Fate, Outcome, Record};
use lab::socket;
use lab::workload::{Kind, ON_TIME, Resource, Stream, Workload};
use tower_shed::ShedLayer;

const HANDLER_MS: f64 = 2.0;

fn main() -> io::Result<()> {
    socket::serve_if_child(|setup, router| match setup.shedder.as_str() {
        "shed" => router.layer(ShedLayer::new()), // The only difference between the two servers.
        _ => router,
    });

    println!("An axum server on one core, whose handler takes {HANDLER_MS} ms of CPU.\n");
    let (cost, core) = (HANDLER_MS / 1e3, || [Resource::new(Kind::Runtime, 1)]);
    let probe = Workload::named("probe", core()).scored_phase(2.0, [Stream::closed(4, cost)]);
    let served = play("Measuring its capacity", &probe, "none")?.count_of(Fate::Served);
    let capacity = (served as f64 / probe.end()).round();
    if served == 0 {
        return Err(io::Error::other("the server answered nothing"));
    }

    let surge = Workload::named("surge", core())
        .unscored_phase(2.0, [Stream::new(capacity / 2.0, cost)])
        .scored_phase(7.0, [Stream::new(capacity * 4.0, cost)]);
    println!("It serves {capacity} requests a second. Offering half of that, then {}.", capacity * 4.0);
    let bare = play("Bare", &surge, "none")?;
    let shed = play("With ShedLayer::new()", &surge, "shed")?;

    compare(&bare.scored(), &shed.scored());
    if let Some(headers) = shed.first_refusal {
        println!("\nOne of the refusals:\n\n  503 Service Unavailable");
        headers.lines().for_each(|header| println!("  {header}"));
    }
    Ok(())
}

/// Runs a workload, with a dot on stderr for each half second.
fn play(title: &str, workload: &Workload, shedder: &str) -> io::Result<Outcome> {
    eprint!("{title} ");
    let (running, ended) = mpsc::channel::<()>();
    let dots = thread::spawn(move || {
        while ended.recv_timeout(Duration::from_millis(500)) == Err(RecvTimeoutError::Timeout) {
            eprint!(".");
        }
        eprintln!();
    });
    let outcome = socket::run(workload, shedder);
    drop(running);
    dots.join().expect("stderr is writable");
    outcome
}

fn compare(bare: &Outcome, shed: &Outcome) {
    let row = |label: &str, cell: fn(&Outcome) -> String| {
        println!("{label:<28}{:>10}{:>12}", cell(bare), cell(shed));
    };
    println!("\n{:<28}{:>10}{:>12}", "During the overload", "bare", "ShedLayer");
    row("requests", |it| it.requests().to_string());
    row("answered on time", |it| it.count_on_time().to_string());
    row("  as a share of capacity", |it| format!("{:.0}%", 100.0 * it.goodput()));
    row("answered late", |it| (it.count_of(Fate::Served) - it.count_on_time()).to_string());
    row("refused with a 503", |it| it.count(Record::is_refused).to_string());
    row("timed out after 1 s", |it| it.count_of(Fate::TimedOut).to_string());
    if bare.count_of(Fate::Failed) + shed.count_of(Fate::Failed) > 0 {
        row("failed", |it| it.count_of(Fate::Failed).to_string());
    }
    row("p50 delay, ms", |it| Millis(it.delay(0.5)).to_string());
    row("p99 delay, ms", |it| Millis(it.delay(0.99)).to_string());
    println!(
        "\nDelay is an answer's latency less its handler's own time. On time is within {} ms.",
        ON_TIME * 1e3
    );
    if bare.client_fell_behind() || shed.client_fell_behind() {
        println!("The client could not always send on schedule, so these figures are rough.");
    }
}
