//! Decisions that a user's test forces.

use crate::support::*;

#[tokio::test]
async fn a_forced_refusal_is_a_real_one_and_spares_probes() {
    let layer = ShedLayer::new();
    let (handle, app) = (layer.handle(), App::new(layer));
    handle.force(Force::Refusal(Reason::RuntimeDelay));
    let response = app.answer(get("/").tier(Critical));
    assert_eq!((response.status().as_u16(), outcome(&response).as_str()), (503, "runtime_delay"));
    assert!(header(&response, "retry-after").is_some() && app.ask(get("/healthz")) == "200");
    assert_eq!((handle.snapshot().total.total_refused(), handle.snapshot().in_flight), (1, 0));
    assert!(handle.snapshot().explain().starts_with("A test has forced"));

    handle.force(Force::RefusalBelow(Important, Reason::LowPriority));
    assert_eq!([Optional, Important].map(|tier| app.ask(get("/").tier(tier))), ["low_priority", "200"]);
    handle.set_enabled(false);
    assert_eq!(app.ask(get("/").tier(Optional)), "200");
    handle.set_enabled(true);
    handle.force(None);
    assert_eq!((app.ask(get("/").tier(Optional)).as_str(), handle.snapshot().forced), ("200", false));
}

#[tokio::test]
async fn forced_degraded_mode_reaches_the_handler_and_the_response() {
    let layer = ShedLayer::new();
    let (handle, app) = (layer.handle(), App::new(layer));
    handle.force(Force::Degraded);
    for (tier, degraded) in [(Important, true), (Critical, false)] {
        let response = app.answer(get("/").tier(tier));
        assert_eq!(
            [header(&response, "x-degraded").is_some(), app.backend.saw() == Some(Degraded(true))],
            [degraded; 2]
        );
    }
    assert_eq!(handle.snapshot().total.degraded, 1);
}

#[tokio::test]
async fn a_forced_refusal_goes_to_the_fallback() {
    let layer = ShedLayer::new();
    layer.handle().force(Force::Refusal(Reason::QueueFull));
    let app = App::new(layer.fallback(FallbackLayer::new(axum::routing::get(async || "cached"))));
    assert_eq!(text(app.request(get("/")).await).await, "cached");
}
