//! An impossible setting stops the program at start-up, and says which one it was.

use crate::support::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[track_caller]
fn names<T>(setting: &str, build: impl FnOnce() -> T) {
    let panic = catch_unwind(AssertUnwindSafe(build)).err().expect("the setting was accepted");
    let message =
        panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied()).unwrap();
    assert!(message.starts_with("tower-shed: ") && message.contains(setting), "{message}");
}

#[test]
fn shares_are_from_0_to_1() {
    for bad in [f64::NAN, -0.01, 1.01, f64::INFINITY] {
        names("jitter", || Refusals::new().jitter(bad));
        names("reserve_for_critical", || ConcurrencyLayer::new(1).reserve_for_critical(bad));
        names("gauge threshold", || closed().threshold(bad));
        names("floor", || SlowStartLayer::new(secs(1)).floor(bad));
        names("degrade_above", || PriorityLayer::new().degrade_above(bad));
        names("refuse_optional_above", || PriorityLayer::new().refuse_optional_above(bad));
        names("steady_share", || FallbackLayer::new(()).steady_share(bad));
        names("fallback threshold", || FallbackLayer::new(()).above(gauge_at(0.0), bad));
        #[cfg(feature = "sysinfo")]
        names("CPU threshold", || CpuLayer::new().threshold(bad));
    }
}

#[test]
fn capacities_are_finite_and_positive() {
    for bad in [f64::NAN, -1.0, 0.0, f64::INFINITY] {
        names("gauge capacity", || Gauge::new(bad));
        #[cfg(feature = "sysinfo")]
        names("CPU allowance", || CpuLayer::new().allowance(bad));
    }
}

#[test]
fn counts_and_times_are_not_zero() {
    names("max_age", || Gauge::new(1.0).max_age(Duration::ZERO));
    names("limit", || ConcurrencyLayer::new(0));
    names("limit", || Limiter::new(0));
    names("ceiling", || ConcurrencyLayer::adaptive().ceiling(0));
    names("queue length", || Queue::new(0));
    names("max_wait", || Queue::new(1).max_wait(ms(0)));
    names("max_wait", || ShedLayer::new().max_wait(ms(0)));
    names("slow-start length", || SlowStartLayer::new(ms(0)));
    names("default_budget", || DeadlineLayer::new().default_budget(ms(0)));
    names("max_budget", || DeadlineLayer::new().max_budget(ms(0)));
    names("time_budget", || FallbackLayer::new(()).time_budget(ms(0)));
    names("gauge interval", || Gauge::polled(1.0, ms(0), || None));
}

#[test]
fn a_refusal_must_make_sense_to_a_client() {
    names("status", || Refusals::new().status(StatusCode::OK));
    names("retry_after", || Refusals::new().retry_after(Duration::MAX));
    names("grpc_pushback", || Refusals::new().grpc_pushback(Duration::MAX));
    names("gauge reason", || closed().reason("two words"));
}

#[test]
fn paths_and_headers_are_literal() {
    for bad in ["", "checkout", "/users/{id}", "/files/*", "/search?q"] {
        names("priority path", || PriorityLayer::new().path(bad, Critical));
        names("probe path", || Probes::new().path(bad));
        names("unlimited path", || ConcurrencyLayer::adaptive().unlimited(bad));
    }
    names("trusted header", || PriorityLayer::new().trust_header("two words"));
    names("deadline header", || DeadlineLayer::new().timeout_header(""));
    names("deadline header", || DeadlineLayer::new().epoch_header("a:b"));
}

#[test]
fn a_setting_that_would_have_no_effect_is_an_error() {
    names("`deadline` part", || ShedLayer::new().deadline(DeadlineLayer::new().refusals(Refusals::new())));
    names("`gauge` part", || ShedLayer::new().gauge(closed().observe_only()));
}

#[tokio::test(start_paused = true)]
async fn the_largest_settings_overflow_nothing() {
    let deadline = DeadlineLayer::new().default_budget(Duration::MAX).clock_skew(Duration::MAX);
    let limit = ConcurrencyLayer::new(1).queue(Queue::new(usize::MAX).max_wait(Duration::MAX));
    let app = App::new((
        FallbackLayer::new(Backend::new()).time_budget(Duration::MAX),
        SlowStartLayer::new(Duration::MAX).trickle(u32::MAX).start_now(),
        ConcurrencyLayer::new(usize::MAX).reserve_for_critical(0.5),
        ConcurrencyLayer::adaptive().ceiling(usize::MAX),
        ShedLayer::new().deadline(deadline).concurrency(limit),
    ));
    let first = app.send(get("/hold"));
    let mut second = app.send(get("/").with("x-deadline-ms", "1"));
    assert_eq!(second.outcome(), "pending");
    drop(first);
    assert_eq!((second.outcome().as_str(), app.backend.started().len()), ("200", 2));
}
