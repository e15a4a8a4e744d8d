//! What a snapshot says of an incident.

use crate::support::incidents::{Shop, Traffic, USUAL, line};
use crate::support::*;

const REPORTS: [Traffic; 3] = [USUAL[0], USUAL[1], ("/report", "cedar", 100)];
const NOISY: [Traffic; 4] = [USUAL[0], USUAL[1], USUAL[2], ("/order", "noisy", 1500)];

#[tokio::test(start_paused = true)]
async fn a_healthy_service_has_nothing_to_explain() {
    let snapshot = Shop::default().suffer(ShedLayer::new(), USUAL).await;
    assert_eq!(line(&snapshot, "Nothing is saturated"), snapshot.explain());
    let order = &snapshot.routes["/order"];
    let near = |value: f64, expected: f64| (0.8..1.25).contains(&(value / expected));
    assert!(
        near(order.base_latency.unwrap().as_secs_f64(), 0.021)
            && near(order.latency.unwrap().as_secs_f64(), 0.021),
        "{order:?}"
    );
    assert!(
        near(order.usual_rate, 50.0)
            && near(order.admitted_rate, 50.0)
            && near(order.slot_time.as_secs_f64(), 11.0),
        "{order:?}"
    );
    assert_eq!((order.stuck_for, order.refused_rate), (None, 0.0));
}

#[tokio::test(start_paused = true)]
async fn a_costly_route_on_a_shared_pool_is_named_first() {
    let snapshot = Shop::default().suffer(ShedLayer::new(), REPORTS).await;
    line(&snapshot, "Saturated: something that handlers wait for");
    assert!(line(&snapshot, "Routes: /report is").contains("but usually"));
    assert!(!snapshot.explain().contains("Stuck"));
    let Saturation { load, asked, routes, .. } = &snapshot.saturated[0];
    assert!((1.5..3.5).contains(&load.unwrap()) && (100.0..600.0).contains(asked), "{load:?} {asked}");
    assert!(
        routes[0].share_of_demand > 0.6 && routes.is_sorted_by(|a, b| a.share_of_demand >= b.share_of_demand)
    );
    assert!(snapshot.routes["/report"].in_flight > snapshot.routes["/order"].in_flight);

    let causes: Vec<_> = snapshot.limit_history.iter().map(|change| change.cause).collect();
    assert!(causes.windows(2).any(|pair| pair == [LimitCause::Trial, LimitCause::QueueFound]), "{causes:?}");
    let last = snapshot.limit_history.last().unwrap();
    assert!(
        last.limit == snapshot.adaptive_limit
            && last.routes.contains(&"/report".into())
            && last.ago < secs(6)
    );
    assert_eq!(
        snapshot.limit_changes["trial"],
        causes.iter().filter(|&&it| it == LimitCause::Trial).count() as u64
    );
}

#[tokio::test(start_paused = true)]
async fn a_noisy_tenant_is_named_only_if_the_user_asks() {
    let fair = || ShedLayer::new().fair_by_header("x-tenant");
    let hidden = Shop::default().suffer(fair(), NOISY).await;
    line(&hidden, "Callers: unnamed #");
    assert!(!format!("{hidden:?}").contains("noisy"));

    let named =
        fair().name_callers(|head| Some(format!("{}\n", head.headers.get("x-tenant")?.to_str().ok()?)));
    let named = Shop::default().suffer(named, NOISY).await;
    line(&named, "Callers: noisy\u{fffd} is");
    assert!(line(&named, "Refusing: /order").contains("queue_"));
}

#[tokio::test(start_paused = true)]
async fn in_a_row_lock_the_route_that_holds_the_pool_is_blamed() {
    let locks = [(1, secs(60)), (4, secs(60)), (1, ms(300)), (1, ms(60))];
    for (row_lock, is_patient) in locks.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let snapshot = Shop { row_lock: Some(row_lock), is_patient, ..Shop::default() }
            .suffer(ShedLayer::new(), USUAL)
            .await;
        let first = line(&snapshot, "S");
        assert!(first.contains(": /order ") && !first.contains("they share"), "{row_lock:?} {is_patient}");
    }
}

#[tokio::test(start_paused = true)]
async fn in_an_outage_no_route_is() {
    for is_patient in [false, true] {
        let snapshot = Shop { outage: Some(secs(60)), is_patient, ..Shop::default() }
            .suffer(ShedLayer::new(), USUAL)
            .await;
        assert!(line(&snapshot, "S").contains("a dependency that they share"), "{is_patient}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_shared_slowdown_is_found_whenever_one_looks() {
    // Rates are kept in windows of a second. Each round ends a tenth of a second later in one.
    for round in 0..10 {
        let shop = Shop { outage: Some(ms(500)), ..Shop::default() };
        let (snapshot, ()) = tokio::join!(shop.suffer(ShedLayer::new(), USUAL), sleep(ms(20_100)));
        assert!(line(&snapshot, "S").contains("a dependency that they share"), "{round}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cpu_overload_is_called_that() {
    let snapshot = Shop { computes: true, ..Shop::default() }.suffer(ShedLayer::new(), REPORTS).await;
    line(&snapshot, "Saturated: the CPU");
    line(&snapshot, "Routes: /report is");
    assert!(line(&snapshot, "Refusing: /report").contains("runtime_delay"));
}

#[tokio::test(start_paused = true)]
async fn a_full_limit_says_who_holds_it() {
    let snapshot =
        Shop::default().suffer(ShedLayer::new().concurrency(ConcurrencyLayer::new(10)), REPORTS).await;
    assert!(
        line(&snapshot, "Full: the fixed limit of 10").split(" by ").nth(1).unwrap().starts_with("/report")
    );
}

#[tokio::test(start_paused = true)]
async fn refusals_are_forgotten_after_a_few_seconds_and_switches_come_first() {
    let layer = closed().observe_only();
    let (handle, app) = (layer.handle(), App::new(layer));
    app.served_of_1000(Important);
    let expected = "The layer only observes, and admits everything.\nThe gauge `queue_depth` is at 100% of its capacity.\nWould refuse: other 1000/s (queue_depth).";
    assert_eq!(handle.snapshot().explain(), expected);
    sleep(secs(5)).await;
    line(&handle.snapshot(), "Nothing");
}

#[tokio::test(start_paused = true)]
async fn waits_are_counted_however_they_end() {
    let layer = ConcurrencyLayer::new(1).queue(Queue::new(5).max_wait(ms(400))).release_at_head();
    let (handle, app) = (layer.handle(), Work::Sleep.behind(layer));
    let leaves = tokio::time::timeout(ms(3), app.request(job(1)));
    let _ = tokio::join!(biased; app.request(job(30)), app.request(job(1000)), app.request(job(1)), leaves);
    let WaitHistogram { buckets, count, sum, .. } = handle.snapshot().waits;
    let within = |bound| buckets.iter().find(|bucket| bucket.0 == bound).unwrap().1;
    assert_eq!(([0.001, 0.005, 0.05, 0.25, 0.5].map(within), count, sum), ([0, 1, 2, 2, 3], 3, ms(433)));
}

#[tokio::test(start_paused = true)]
async fn the_history_is_bounded() {
    let layer = ShedLayer::new();
    let (handle, app) = (layer.handle(), Work::pool(2).behind(layer));
    for _ in 0..25 {
        play(&app, [(20, &|_| job(20))], 0..3).await;
        play(&app, [(300, &|_| job(20))], 0..3).await;
    }
    let snapshot = handle.snapshot();
    assert!(snapshot.limit_history.len() == 64 && snapshot.limit_changes.values().sum::<u64>() > 64);
    assert!(snapshot.limit_history.is_sorted_by(|a, b| a.ago >= b.ago));
}

#[tokio::test(start_paused = true)]
async fn one_caller_who_has_left_makes_no_route_stuck() {
    let layer = ShedLayer::new();
    let (handle, app) = (layer.handle(), Work::Sleep.behind(layer));
    play(&app, [(50, &|_| job(20))], 0..2).await;
    sleep(secs(10)).await;
    let _ = tokio::time::timeout(ms(5), app.request(job(20))).await;
    sleep(secs(1)).await;
    assert_eq!(handle.snapshot().routes["other"].stuck_for, None);
    sleep(secs(3600)).await;
    let look = async {
        sleep(ms(5)).await;
        handle.snapshot()
    };
    line(&tokio::join!(app.request(job(20)), look).1, "Nothing");
}

#[tokio::test(start_paused = true)]
async fn a_shared_queue_is_explained_only_by_the_layer_whose_requests_wait() {
    let limit = ConcurrencyLayer::new(1).queue(Queue::new(10));
    let (busy, idle) = (limit.clone().name("busy"), limit.name("idle"));
    let (handle, app) = (busy.handle(), Work::Sleep.behind(busy));
    play(&app, [(200, &|_| job(20))], 0..1).await;
    assert_eq!([handle, idle.handle()].map(|it| it.snapshot().saturated[0].routes.len()), [1, 0]);
}

#[tokio::test(start_paused = true)]
async fn the_ceiling_is_told_from_a_fixed_limit() {
    let layer = ShedLayer::new()
        .concurrency(ConcurrencyLayer::new(500))
        .concurrency(ConcurrencyLayer::adaptive().ceiling(2));
    let handle = layer.handle();
    play(&Work::Sleep.behind(layer), [(200, &|_| job(50))], 0..1).await;
    line(&handle.snapshot(), "Full: the ceiling of 2");
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_has_served_nobody_has_no_known_load() {
    let layer = ConcurrencyLayer::new(1).queue(Queue::new(5));
    let (handle, app) = (layer.handle(), App::new(layer));
    let _calls = [(); 3].map(|()| app.send(get("/hold")));
    sleep(ms(500)).await;
    let Saturation { queued, load, .. } = handle.snapshot().saturated[0];
    assert_eq!((queued, load), (2, None));
}
