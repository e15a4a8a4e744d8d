//! One workload, played by the simulation and on sockets.

use lab::score::{Fate, Outcome};
use lab::simulation::{self, Front};
use lab::socket;
use lab::workload::{Protocol, Request, Resource, Stream, Time, Workload};
use tower_shed::ConcurrencyLayer;

fn main() {
    socket::serve_if_child(|setup, router| match setup.shedder.as_str() {
        "one-slot" => router.layer(ConcurrencyLayer::new(1)),
        _ => router,
    });
    // cargo-nextest asks for the names of the tests first.
    let given = |flag| std::env::args().any(|argument| argument == flag);
    match (given("--list"), given("--ignored")) {
        (_, true) => {}
        (true, false) => println!("sockets: test"),
        (false, false) => {
            both_send_the_same_requests();
            refusals_are_recorded_with_their_reason();
        }
    }
}

fn both_send_the_same_requests() {
    let streams = [
        Stream::new(100.0, 0.005).ramp(0.5, 1.5),
        Stream::even(20.0, 0.005).lead(Time::LogNormal(0.01, 0.5)).protocol(Protocol::Http2).route(1),
        Stream::new(20.0, 0.005).upload(1000, Time::Uniform(0.02, 0.05)).on(1).route(2),
    ];
    let workload = Workload::new([Resource::pool(4), Resource::wide()], streams, 0.0..0.5);
    let sent = |outcome: &Outcome| {
        let mut requests: Vec<_> = outcome.records.iter().map(|record| record.request).collect();
        requests.sort_by_key(|request| (request.source, request.serial));
        requests
    };
    let real = socket::run(&workload, "none").unwrap();
    let simulated = simulation::run(&workload, Front::Bare);
    assert_eq!(real.requests(), simulated.requests());
    for (real, simulated) in sent(&real).into_iter().zip(sent(&simulated)) {
        // The simulation rounds each gap up to a nanosecond.
        assert!((real.due - simulated.due).abs() < 1e-6, "{real:?} {simulated:?}");
        assert_eq!(Request { due: simulated.due, ..real }, simulated);
    }
    assert_eq!((real.served(), real.route(1).requests()), (1.0, 10));
    let spent = real.records.iter().all(|record| record.latency() >= record.request.lead);
    assert!(spent, "a lead is spent, in the handler or on the upload");
}

fn refusals_are_recorded_with_their_reason() {
    let workload = Workload::new([Resource::wide()], [Stream::even(100.0, 0.5).sigma(0.0)], 0.0..0.1);
    let outcome = socket::run(&workload, "one-slot").unwrap();
    assert!(outcome.count_of(Fate::Served) > 0 && outcome.refused() > 0.0);
    let (reason, _) = outcome.reasons().pop_first().unwrap();
    assert!(outcome.first_refusal.unwrap().contains(&format!("x-shed-reason: {reason}\n")));
}
