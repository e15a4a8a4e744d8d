//! Which requests count as one caller's, and that their keys stay secret.

use crate::support::*;

type Lines<'a> = &'a [&'a [u8]];

fn keyed(lines: Lines<'_>) -> Request<Body> {
    lines.iter().fold(get("/"), |request, line| request.with("tenant", line))
}

fn one_slot() -> ConcurrencyLayer {
    ConcurrencyLayer::new(1).queue(Queue::new(3).drop_policy(DropPolicy::Newest))
}

/// Fills the queue from one source. A newcomer is dropped only if it is from the same caller.
fn share_a_queue(app: &App, one: impl Fn() -> Request<Body>, other: Request<Body>) -> bool {
    let _waiting = (app.send(get("/hold").with("tenant", "holder")), [(); 3].map(|()| app.send(one())));
    app.ask(other) == "queue_full"
}

/// The same, once both have been admitted.
fn is_one_caller(layer: ConcurrencyLayer, requests: [&dyn Fn() -> Request<Body>; 2]) -> bool {
    let app = App::new(layer);
    assert_eq!(requests.map(|request| app.ask(request())), ["200"; 2]);
    share_a_queue(&app, requests[0], requests[1]())
}

fn is_one_key(one: Lines<'_>, other: Lines<'_>) -> bool {
    is_one_caller(one_slot().fair_by_header("Tenant"), [&|| keyed(one), &|| keyed(other)])
}

#[tokio::test(start_paused = true)]
async fn padding_repeating_or_joining_a_header_makes_no_new_caller() {
    let spellings: [Lines<'_>; 7] =
        [&[b"a"], &[b" a\t"], &[b"a", b"a"], &[b"a", b"b"], &[b"a , b"], &[b", ,a"], &[b"", b"a"]];
    for spelling in spellings {
        assert!(is_one_key(&[b"a"], spelling), "{spelling:?}");
        assert!(!is_one_key(&[b"b"], spelling), "{spelling:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn requests_without_a_key_are_one_caller() {
    for empty in [&[][..], &[&b""[..]], &[b" , "]] {
        assert!(is_one_key(&[], empty) && !is_one_key(&[b"a"], empty), "{empty:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_need_not_be_text() {
    assert!(is_one_key(&[b"\xff\xfe"], &[b" \xff\xfe"]));
    assert!(!is_one_key(&[b"\xff\xfe"], &[b"\xff\xfd"]) && !is_one_key(&[b"\xff\xfe"], &[]));
}

#[tokio::test(start_paused = true)]
async fn a_key_can_be_anything_in_the_head() {
    let layer = || one_slot().fair_by(|head| head.extensions.get::<Duration>().copied());
    assert!(is_one_caller(layer(), [&|| job(1), &|| job(1)]));
    assert!(!is_one_caller(layer(), [&|| job(1), &|| job(2)]));
    assert!(!is_one_caller(layer(), [&|| job(1), &|| get("/")]));
}

#[tokio::test(start_paused = true)]
async fn keys_are_one_caller_until_they_have_been_admitted() {
    let app = App::new(one_slot().fair_by_header("tenant"));
    for _ in 0..2 {
        assert!(share_a_queue(&app, || keyed(&[b"a"]), keyed(&[b"b"])));
    }
    assert_eq!(app.ask(keyed(&[b"b"])), "200");
    assert!(!share_a_queue(&app, || keyed(&[b"a"]), keyed(&[b"b"])));
}

#[test]
#[should_panic(expected = "x tenant")]
fn a_bad_header_name_is_an_error_that_names_it() {
    let _ = ShedLayer::new().fair_by_header("x tenant");
}

#[cfg(all(feature = "metrics", feature = "tracing"))]
#[test]
fn a_key_is_in_no_snapshot_metric_or_log() {
    let shown = alone("callers::a_key_is_in_no_snapshot_metric_or_log", || {
        let log = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        log.with_ansi(false).with_writer(std::io::stderr).init();
        let prometheus = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder().unwrap();
        paused().block_on(async {
            let layer = one_slot().fair_by_header("tenant");
            let (handle, app, request) = (layer.handle(), App::new(&layer), || keyed(&[b"hunter2"]));
            assert_eq!(app.ask(request()), "200");
            let _calls = (app.send(get("/hold")), [(); 4].map(|()| app.send(request())));
            until("they show", || prometheus.render().contains("queued{layer=\"concurrency\"} 3")).await;
            eprintln!("{layer:?} {handle:?} {:?} {}", handle.snapshot(), prometheus.render());
        });
    });
    let Some(shown) = shown else { return };
    assert!(["shedding started", "Snapshot", "refused_total"].iter().all(|it| shown.contains(it)), "{shown}");
    assert!(!shown.contains("hunter2"), "{shown}");
}
