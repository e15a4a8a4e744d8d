//! Watching and steering a layer while it serves.

use crate::support::*;
use futures_util::FutureExt;
use std::sync::{Arc, Mutex};

/// A layer with one request running, one queued for 250 ms, and one refused.
async fn busy() -> (Handle, [Call; 2]) {
    let layer = ShedLayer::new()
        .name("api")
        .gauge(GaugeLayer::new(gauge_at(25.0)))
        .concurrency(ConcurrencyLayer::new(1).queue(Queue::new(1)));
    let (handle, app) = (layer.handle(), App::new(layer));
    let calls = [app.send(get("/hold").tier(Critical)), app.send(get("/"))];
    assert_eq!(app.ask(get("/").tier(Optional)), "queue_full");
    sleep(ms(250)).await;
    (handle, calls)
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_has_the_readings_and_the_counts() {
    let (handle, _calls) = busy().await;
    let now = handle.snapshot();
    assert_eq!((now.layer, now.enabled, now.observe_only, now.draining), ("api", true, false, false));
    assert_eq!((now.in_flight, now.queued, now.limit, now.ceiling), (1, 1, Some(1), Some(100_000)));
    assert_eq!((now.queue_wait.as_secs_f64() * 1000.0).round(), 250.0);
    assert_eq!(
        (now.runtime_delay, now.adaptive_limit, now.cpu, now.ramp_share),
        (Some(ms(0)), None, None, None)
    );
    assert_eq!(now.gauges, [("queue_depth", 0.25)].into());
    assert_eq!((now.total.admitted, &now.total.refused), (1, &[("queue_full", 1)].into()));
    let tiers = now.tiers.iter().map(|(&tier, counts)| (tier, counts.admitted, counts.total_refused()));
    assert_eq!(tiers.collect::<Vec<_>>(), [("critical", 1, 0), ("important", 0, 0), ("optional", 0, 1)]);
    assert_eq!(now.routes["other"].counts, now.total);
}

#[cfg(feature = "serde")]
#[tokio::test(start_paused = true)]
async fn a_snapshot_serializes_with_durations_in_seconds() {
    let (handle, _calls) = busy().await;
    let json = serde_json::to_value(handle.snapshot()).unwrap();
    assert_eq!((json["queue_wait"].as_f64().unwrap() * 1000.0).round(), 250.0);
    assert_eq!(json["runtime_delay"], 0.0);
    let route = serde_json::json!({
        "limit": null, "admitted": 1, "degraded": 0, "overloaded": 0, "refused": { "queue_full": 1 }, "would_refuse": {},
        "would_hold": 0, "in_flight": 1, "slot_time": 0.0, "base_latency": null, "latency": null, "stuck_for": null,
        "usual_rate": 0.0, "admitted_rate": 0.0, "refused_rate": 1.0, "refusal_reasons": ["queue_full"]
    });
    assert_eq!(json["routes"]["other"], route);
}

#[test]
fn reasons_that_share_a_name_add_up() {
    let (first, second) = (gauge_at(100.0), closed().reason("queue_depth"));
    let layer = ShedLayer::new().gauge(GaugeLayer::new(first.clone())).gauge(second);
    let app = App::new(&layer);
    app.ask(get("/"));
    first.set(0.0);
    app.ask(get("/"));
    assert_eq!(layer.handle().snapshot().total.refused, [("queue_depth", 2)].into());
}

#[test]
fn the_callback_hears_of_each_refusal_made_or_observed() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let layer = closed().on_refusal(move |it| {
        log.lock()
            .unwrap()
            .push(format!("{} {:?} {} {} {}", it.reason, it.tier, it.route, it.head.uri, it.enforced));
    });
    let app = App::new(&layer);
    app.ask(get("/a").tier(Optional));
    app.ask(get("/b").tier(Critical));
    layer.handle().set_observe_only(true);
    app.ask(get("/c"));
    assert_eq!(
        *heard.lock().unwrap(),
        ["queue_depth Optional other /a true", "queue_depth Important other /c false"]
    );
}

#[test]
fn observing_counts_what_a_limit_would_refuse_and_holds_nothing_back() {
    let queued = ConcurrencyLayer::new(2).queue(Queue::new(2));
    for (layer, expected, held) in
        [(ConcurrencyLayer::new(2), ("concurrency_limit", 3), 0), (queued, ("queue_full", 1), 2)]
    {
        let layer = layer.observe_only();
        let app = App::new(&layer);
        let _held = [(); 5].map(|()| app.send(get("/hold")));
        let now = layer.handle().snapshot();
        assert_eq!((app.backend.running(), now.in_flight, now.queued), (5, 5, 0));
        assert_eq!((now.total.total_refused(), now.total.would_refuse), (0, [expected].into()));
        assert_eq!(now.total.would_hold, held);
    }
}

#[tokio::test(start_paused = true)]
async fn observing_neither_cancels_nor_degrades() {
    let tiers = PriorityLayer::new().pressure(gauge_at(90.0));
    let layer = ShedLayer::new().priority(tiers).deadline(DeadlineLayer::new()).observe_only();
    let app = App::new(&layer);
    let mut late = app.send(get("/hold").with("grpc-timeout", "1m"));
    sleep(ms(10)).await;
    assert_eq!(late.outcome(), "pending");
    assert_eq!(header(&app.answer(get("/")), "x-degraded"), None);
    let doomed = || [get("/").tier(Optional), get("/").with("x-deadline-ms", "1")].map(|it| app.ask(it));
    assert_eq!(doomed(), ["200"; 2]);
    let expected = [("deadline_exceeded", 1), ("low_priority", 1)];
    assert_eq!(layer.handle().snapshot().total.would_refuse, expected.into());
    layer.handle().set_observe_only(false);
    assert_eq!(doomed(), ["low_priority", "deadline_exceeded"]);
}

#[test]
fn a_layer_that_is_off_admits_and_still_counts() {
    let layer = closed();
    let (handle, app) = (layer.handle(), App::new(layer));
    handle.set_enabled(false);
    assert_eq!(app.ask(get("/")), "200");
    let now = handle.snapshot();
    assert_eq!((now.enabled, now.total.admitted, now.total.would_refuse.len()), (false, 1, 0));
    handle.set_enabled(true);
    assert_eq!(app.ask(get("/")), "queue_depth");
}

#[tokio::test(start_paused = true)]
async fn a_raised_limit_serves_the_queue_and_a_lowered_one_cancels_nothing() {
    let layer = ConcurrencyLayer::new(1).queue(Queue::new(5));
    let (handle, app) = (layer.handle(), App::new(layer));
    let [first, mut second, mut third] = ["/hold", "/hold", "/"].map(|path| app.send(get(path)));
    handle.set(Setting::Limit(2)).unwrap();
    second.outcome();
    handle.set(Setting::Limit(1)).unwrap();
    assert_eq!((second.outcome().as_str(), app.backend.running()), ("pending", 2));
    drop(first);
    assert_eq!(third.outcome(), "pending");
    drop(second);
    assert_eq!(third.outcome(), "200");
}

#[test]
fn thresholds_change_live_and_each_reaches_its_own_part() {
    let step = |name| GaugeLayer::new(gauge_at(50.0)).hard_step().reason(name);
    let tiers = PriorityLayer::new().pressure(gauge_at(50.0));
    let layer = ShedLayer::new().gauge(step("disk")).gauge(step("pool")).priority(tiers);
    let (handle, app) = (layer.handle(), App::new(layer));
    handle.set(Setting::DegradeAbove(0.4)).unwrap();
    assert_eq!(header(&app.answer(get("/").tier(Optional)), "x-degraded"), Some("true"));
    handle.set(Setting::RefuseOptionalAbove(0.4)).unwrap();
    assert_eq!(app.ask(get("/").tier(Optional)), "low_priority");
    handle.set(Setting::GaugeThreshold("pool", 0.4)).unwrap();
    assert_eq!(app.ask(get("/")), "pool");
    handle.set(Setting::Ceiling(7)).unwrap();
    assert_eq!(handle.snapshot().ceiling, Some(7));
    assert!(handle.set(Setting::GaugeThreshold("unknown", 0.4)).is_err());
}

#[test]
fn a_bad_live_setting_is_an_error_and_changes_nothing() {
    let handle = ConcurrencyLayer::new(3).handle();
    let error = |setting| handle.set(setting).unwrap_err().to_string();
    assert_eq!(error(Setting::Limit(0)), "tower-shed: limit must be at least 1, but is 0");
    assert!(error(Setting::CpuThreshold(0.5)).contains("no part that takes CpuThreshold"));
    assert_eq!(handle.snapshot().limit, Some(3));
}

#[tokio::test(start_paused = true)]
async fn draining_refuses_newcomers_and_waits_for_waiters_and_bodies() {
    let layer = ConcurrencyLayer::new(1).queue(Queue::new(1)).release_at_head();
    let (handle, app) = (layer.handle(), App::new(layer));
    let (running, queued) = (app.send(get("/hold")), app.send(get("/stream")));
    let drained = tokio::spawn(handle.drain());
    assert_eq!([app.ask(get("/").tier(Critical)), app.ask(get("/ready"))], ["draining", "200"]);

    drop(running);
    let streaming = queued.response();
    sleep(secs(1)).await;
    assert_eq!((outcome(&streaming).as_str(), drained.is_finished()), ("200", false));
    drop(streaming);
    sleep(ms(20)).await;
    assert!(drained.is_finished());
    handle.resume();
    assert_eq!(app.ask(get("/")), "200");
}

#[tokio::test(start_paused = true)]
async fn draining_waits_for_a_kept_slot_and_overrides_the_other_modes() {
    let layer = ConcurrencyLayer::new(1).share_slot();
    let handle = layer.handle();
    let app = App::new(layer);
    app.ask(get("/"));
    assert_eq!(handle.drain().now_or_never(), None, "the backend has kept the request's extensions");
    handle.set_observe_only(true);
    assert_eq!(app.ask(get("/")), "draining");
    handle.set_enabled(false);
    assert_eq!(app.ask(get("/")), "draining");
    drop(app);
    assert_eq!(handle.drain().now_or_never(), Some(()));
}
