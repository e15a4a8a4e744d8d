//! A gate written outside the crate.

use crate::support::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use tokio::sync::Semaphore;

/// Sends each request through a turnstile, and tells the handler and the caller of it.
#[derive(Clone)]
struct Turnstile(Arc<Semaphore>);

#[derive(Default)]
struct Turn(Option<futures_util::future::BoxFuture<'static, ()>>);

impl Gate for Turnstile {
    type Hold = Turn;
    const NAME: &'static str = "turnstile";

    fn check(&self, arrival: &mut Arrival<'_>, turn: &mut Turn) -> Decision {
        if arrival.tier() == Optional {
            return Decision::Refuse(Reason::Custom("members_only"));
        }
        if arrival.has_waited() {
            return Decision::Admit;
        }
        let turns = self.0.clone();
        turn.0 = Some(Box::pin(async move { turns.acquire().await.unwrap().forget() }));
        Decision::Wait
    }

    fn prepare(&self, _: &mut Turn, extensions: &mut http::Extensions) {
        extensions.insert("let in");
    }
}

impl Hold for Turn {
    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().unwrap().as_mut().poll(cx)
    }

    fn finish(&mut self, ending: &mut Ending<'_>) -> Option<Permit> {
        ending.headers.insert("x-turnstile", ending.status.as_u16().into());
        None
    }
}

#[test]
fn it_can_wait_refuse_and_annotate_and_gets_the_rest_for_free() {
    let turns = Arc::new(Semaphore::new(0));
    let layer = GateLayer::from_gate(Turnstile(turns.clone()));
    let (handle, app) = (layer.handle(), App::new(layer));
    let mut call = app.send(get("/"));
    assert_eq!(call.outcome(), "pending");
    assert_eq!([app.ask(get("/").tier(Optional)), app.ask(get("/health"))], ["members_only", "200"]);

    turns.add_permits(1);
    assert_eq!(header(&call.response(), "x-turnstile"), Some("200"));
    assert_eq!(app.backend.saw(), Some("let in"));
    let now = handle.snapshot();
    assert_eq!((now.layer, now.total.admitted, now.total.refused["members_only"]), ("turnstile", 1, 1));

    handle.set_observe_only(true);
    assert_eq!(app.ask(get("/")), "200");
}

/// Says `Wait` until it is opened, with nothing to wait on.
#[derive(Clone, Default)]
struct Door(Arc<AtomicBool>);

impl Gate for Door {
    type Hold = ();

    fn check(&self, _: &mut Arrival<'_>, (): &mut ()) -> Decision {
        if self.0.load(Relaxed) { Decision::Admit } else { Decision::Wait }
    }
}

#[tokio::test(start_paused = true)]
async fn one_with_nothing_to_wait_on_is_asked_again_now_and_then() {
    let door = Door::default();
    let layer = GateLayer::from_gate(door.clone());
    let (handle, app) = (layer.handle(), App::new(layer));
    let mut call = app.send(get("/"));
    assert_eq!(call.outcome(), "pending");
    door.0.store(true, Relaxed);
    sleep(ms(10)).await;
    assert_eq!(call.outcome(), "200");

    door.0.store(false, Relaxed);
    let mut call = app.send(get("/"));
    handle.set_enabled(false);
    assert_eq!(call.outcome(), "200");
}

/// Notes that the inner service failed.
#[derive(Clone, Default)]
struct Witness(Arc<AtomicBool>);

impl Gate for Witness {
    type Hold = Self;

    fn check(&self, _: &mut Arrival<'_>, hold: &mut Self) -> Decision {
        *hold = self.clone();
        Decision::Admit
    }
}

impl Hold for Witness {
    fn fail(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[tokio::test]
async fn an_error_is_told_from_a_caller_who_left() {
    let witness = Witness::default();
    let mut service =
        GateLayer::from_gate(witness.clone()).layer(service_fn(async |_| Err::<Response<()>, _>("down")));
    drop(service.call(get("/")));
    assert!(!witness.0.load(Relaxed));
    assert!(service.call(get("/")).await.is_err() && witness.0.load(Relaxed));
}

#[tokio::test(start_paused = true)]
async fn several_can_join_the_preset_and_each_has_its_own_wait() {
    let [first, second] = [(); 2].map(|()| Arc::new(Semaphore::new(0)));
    let layer = ShedLayer::new().gate(Turnstile(first.clone())).gate(Turnstile(second.clone()));
    let layer =
        layer.deadline(DeadlineLayer::new().default_budget(secs(5))).concurrency(ConcurrencyLayer::new(1));
    let (handle, app) = (layer.handle(), App::new(layer));
    let (mut call, mut expiring) = (app.send(get("/")), app.send(get("/")));
    for turns in [first, second] {
        assert_eq!(call.outcome(), "pending");
        turns.add_permits(1);
    }
    assert_eq!(header(&call.response(), "x-turnstile"), Some("200"));
    assert_eq!(app.backend.saw(), Some("let in"));
    assert_eq!([app.ask(get("/").tier(Optional)), app.ask(get("/health"))], ["members_only", "200"]);
    sleep(secs(5)).await;
    assert_eq!(expiring.outcome(), "deadline_exceeded");

    handle.set_observe_only(true);
    assert_eq!((app.ask(get("/")), handle.snapshot().total.would_hold), ("200".into(), 1));
}

/// Takes a slot of its own for the whole response, and finds paths under `/hold` optional.
#[derive(Clone)]
struct Seats(Limiter);

#[derive(Default)]
struct Seat(Option<Permit>);

impl Gate for Seats {
    type Hold = Seat;

    fn classify(&self, head: &Head<'_>) -> Option<Priority> {
        head.path().starts_with("/hold").then_some(Optional)
    }

    fn check(&self, _: &mut Arrival<'_>, seat: &mut Seat) -> Decision {
        seat.0 = self.0.try_acquire();
        if seat.0.is_some() { Decision::Admit } else { Decision::Refuse(Reason::Custom("no_seat")) }
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        matches!(setting, Setting::DegradeAbove(_))
    }
}

impl Hold for Seat {
    fn finish(&mut self, _: &mut Ending<'_>) -> Option<Permit> {
        self.0.take()
    }
}

#[tokio::test(start_paused = true)]
async fn in_the_preset_it_can_classify_take_settings_and_keep_a_permit() {
    let limiters = [1, 5, 5].map(Limiter::new);
    let [first, second, fixed] = limiters.clone();
    let layer = ShedLayer::new().gate(Seats(first)).gate(Seats(second)).concurrency(fixed.into());
    assert_eq!(layer.handle().set(Setting::DegradeAbove(0.5)), Ok(()));
    let (app, held) = (App::new(layer), || limiters.each_ref().map(Limiter::in_flight));
    let stream = app.answer(get("/stream"));
    assert_eq!((held(), app.ask(get("/"))), ([1; 3], "no_seat".into()));
    drop(stream);
    app.ask(get("/hold"));
    assert_eq!((held(), app.backend.saw()), ([0; 3], Some(Optional)));
}
