//! A setter changes only the value that it returns.

use crate::support::*;

#[test]
fn a_clone_that_observes_or_is_off_leaves_the_original_refusing() {
    for setter in [
        GaugeLayer::observe_only,
        |layer: GaugeLayer| layer.enabled(false),
        |layer: GaugeLayer| layer.threshold(1.0),
    ] {
        let layer = GaugeLayer::new(gauge_at(99.0)).threshold(0.5).hard_step();
        let (handle, copy) = (layer.handle(), App::new(setter(layer.clone())));
        assert_eq!([copy.ask(get("/")), App::new(layer).ask(get("/"))], ["200", "queue_depth"]);
        let now = handle.snapshot();
        assert_eq!((now.enabled, now.observe_only, now.total.admitted), (true, false, 0));
    }
}

#[test]
fn nor_does_it_change_a_service_or_a_preset_made_earlier() {
    let layer = GaugeLayer::new(gauge_at(99.0)).threshold(0.5).hard_step();
    let preset = App::new(ShedLayer::new().gauge(layer.clone()));
    let layer = layer.threshold(0.6);
    let app = App::new(&layer);
    let relaxed = App::new(layer.threshold(1.0));
    assert_eq!([&preset, &app, &relaxed].map(|app| app.ask(get("/"))), ["queue_depth", "queue_depth", "200"]);
}

#[test]
fn a_handle_taken_earlier_follows_the_value() {
    let layer = ShedLayer::new();
    let handle = layer.handle();
    let app = App::new(layer.name("api").refusals(Refusals::new()).gauge(closed()).observe_only());
    assert_eq!((app.ask(get("/")), handle.snapshot().layer), ("200".into(), "api"));
    handle.set_observe_only(false);
    assert_eq!(app.ask(get("/")), "queue_depth");
}

#[test]
fn names_parts_ceilings_and_pressures_stay_apart() {
    let layer = ShedLayer::new();
    let worded = layer.clone().refusals(Refusals::new());
    let copy = worded.name("copy").concurrency(ConcurrencyLayer::new(3));
    let read = |handle: Handle| (handle.snapshot().layer, handle.snapshot().limit);
    assert_eq!([layer.handle(), copy.handle()].map(read), [("shed", None), ("copy", Some(3))]);

    let layer = ConcurrencyLayer::adaptive().ceiling(7);
    let ceilings = [layer.clone().ceiling(9), layer.clone().name("copy"), layer];
    assert_eq!(ceilings.map(|layer| layer.handle().snapshot().ceiling.unwrap()), [9, 7, 7]);

    let layer = PriorityLayer::new().pressure(gauge_at(50.0));
    let layers = [layer.clone().refuse_optional_above(0.1), layer];
    assert_eq!(layers.map(|layer| App::new(layer).ask(get("/").tier(Optional))), ["low_priority", "200"]);
}

#[tokio::test(start_paused = true)]
async fn starting_a_clones_ramp_leaves_the_original_idle() {
    let layer = SlowStartLayer::new(secs(100));
    let shares = [layer.clone().start_now(), layer].map(|layer| layer.handle().snapshot().ramp_share);
    assert_eq!(shares, [Some(0.1), Some(1.0)]);
}

#[tokio::test(start_paused = true)]
async fn a_queue_and_a_reserve_are_the_clones_own_and_the_slots_are_shared() {
    let layer = ConcurrencyLayer::new(2);
    let [queueing, reserving, plain] =
        [layer.clone().queue(Queue::new(1)), layer.clone().reserve_for_critical(0.5), layer].map(App::new);
    let first = plain.send(get("/hold"));
    assert_eq!([reserving.ask(get("/")), plain.ask(get("/"))], ["concurrency_limit", "200"]);
    let _second = plain.send(get("/hold"));
    assert_eq!(plain.ask(get("/")), "concurrency_limit");
    let mut waiter = queueing.send(get("/"));
    assert_eq!(waiter.outcome(), "pending");
    drop(first);
    assert_eq!(waiter.outcome(), "200");
}

#[test]
fn configuration_can_turn_a_layer_off_and_a_handle_on_again() {
    let layer = ShedLayer::new().gauge(closed()).enabled(false);
    let (handle, app) = (layer.handle(), App::new(layer));
    assert_eq!(app.ask(get("/")), "200");
    handle.set_enabled(true);
    assert_eq!(app.ask(get("/")), "queue_depth");
}

#[tokio::test(start_paused = true)]
async fn a_short_queue_does_not_evict_from_a_long_one() {
    let layer = ConcurrencyLayer::new(1);
    let [long, short] = [10, 2].map(|length| App::new(layer.clone().queue(Queue::new(length))));
    let mut calls = [(); 5].map(|()| long.send(get("/hold")));
    assert_eq!(short.ask(get("/")), "queue_full");
    assert_eq!(calls.each_mut().map(Call::outcome), ["pending"; 5]);
}
