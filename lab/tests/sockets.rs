//! One workload, played by the simulation and on sockets.

use axum::{extract::Request as HttpRequest, http::StatusCode, middleware::map_request};
use lab::score::{Fate, Outcome};
use lab::simulation::{self, Front};
use lab::socket;
use lab::workload::{
    Caller, Pace, Protocol, Reply, Request, Resource, Stream, TENANT_HEADER, Time, Workload,
};
use tower_shed::ConcurrencyLayer;

fn main() {
    socket::serve_if_child(|setup, router| match setup.shedder.as_str() {
        "one-slot" => router.layer(ConcurrencyLayer::new(1)),
        "keys-only" => router.layer(map_request(async |request: HttpRequest| {
            request.headers().contains_key(TENANT_HEADER).then_some(request).ok_or(StatusCode::FORBIDDEN)
        })),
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
            a_callers_key_is_sent();
            a_streamed_answer_is_read_to_its_end();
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

fn a_callers_key_is_sent() {
    let callers = [Caller::Nobody, Caller::Tenant(1), Caller::Fresh].into_iter().enumerate();
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let stream =
            |(route, caller)| Stream::even(50.0, 0.001).protocol(protocol).route(route).caller(caller);
        let workload = Workload::new([Resource::wide()], callers.clone().map(stream), 0.0..0.1);
        let outcome = socket::run(&workload, "keys-only").unwrap();
        assert_eq!([0, 1, 2].map(|route| outcome.route(route).served()), [0.0, 1.0, 1.0]);
    }
}

fn a_streamed_answer_is_read_to_its_end() {
    let paces = [Pace::Ready, Pace::Held, Pace::Paged, Pace::Yielding];
    let streams = paces.map(|pace| Stream::even(10.0, 0.1).sigma(0.0).reply(Reply::Chunks(2, pace)));
    let outcome = socket::run(&Workload::new([Resource::pool(8)], streams, 0.0..0.3), "none").unwrap();
    // The pool makes up for late timers by cutting other holds a little short.
    assert!(outcome.served() == 1.0 && outcome.delay(0.0) > -0.04, "{:?}", outcome.records);
}
