//! The runtime-delay gate, and healthy traffic under the preset. CPU time is virtual here.

use crate::support::*;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use tokio::task::JoinSet;
use tokio::time::Instant;

/// A waker that writes its name in a log.
struct Note(Arc<Mutex<Vec<&'static str>>>, &'static str);

impl Wake for Note {
    fn wake(self: Arc<Self>) {
        self.0.lock().unwrap().push(self.1);
    }
}

/// The gate measures a turn of the event loop by this order, which tokio does not document.
#[test]
fn tokio_wakes_a_yielded_waker_after_ready_tasks_and_after_polling_its_driver() {
    for mut builder in
        [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()]
    {
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        let log = Arc::new(Mutex::new(Vec::new()));
        let task_log = log.clone();
        let task = runtime.spawn(async move {
            let mut timer = Box::pin(sleep(PATIENCE));
            let on_timer = Waker::from(Arc::new(Note(task_log.clone(), "driver polled")));
            assert!(timer.as_mut().poll(&mut Context::from_waker(&on_timer)).is_pending());
            let at_end = Waker::from(Arc::new(Note(task_log.clone(), "turn ended")));
            let _ = std::pin::pin!(tokio::task::yield_now()).poll(&mut Context::from_waker(&at_end));
            let other_log = task_log.clone();
            tokio::spawn(async move { other_log.lock().unwrap().push("ready task") });
            // The timer falls due within this turn, and only a poll of the driver can fire it.
            timer.as_mut().reset(Instant::now() + ms(50));
            std::thread::sleep(ms(55));
            task_log.lock().unwrap().push("this task");
            until("the turn ends", || task_log.lock().unwrap().len() == 4).await;
        });
        runtime.block_on(task).unwrap();
        assert_eq!(*log.lock().unwrap(), ["this task", "ready task", "driver polled", "turn ended"]);
    }
}

/// Sends each request at its time, in a task of its own, to a handler that costs `cost(index)`.
/// Gives each one's outcome and delay, in order of arrival.
async fn offer<G: Gate>(
    layer: &GateLayer<G>,
    arrivals: impl Iterator<Item = (Duration, Priority)>,
    cost: fn(usize) -> Duration,
) -> Vec<(String, Duration)> {
    let start = Instant::now();
    let mut tasks = Vec::new();
    for (index, (at, tier)) in arrivals.enumerate() {
        let service = layer.layer(service_fn(move |_| async move {
            burn(cost(index));
            Ok::<_, Infallible>(Response::new(Body::empty()))
        }));
        if Instant::now() < start + at {
            tokio::time::sleep_until(start + at).await;
        }
        let answer = service.oneshot(get("/").tier(tier));
        tasks.push(tokio::spawn(tokio::task::coop::unconstrained(async move {
            (outcome(&answer.await.unwrap()), (start + at).elapsed())
        })));
    }
    futures_util::future::try_join_all(tasks).await.unwrap()
}

fn refused(results: &[(String, Duration)]) -> usize {
    results.iter().filter(|result| result.0 != "200").count()
}

#[tokio::test(start_paused = true)]
async fn a_standing_backlog_is_refused_lowest_tier_first_and_the_rest_are_on_time() {
    let layer = RuntimeDelayLayer::new();
    // For each three requests that fit: one critical, three important and four optional.
    let tiers = [Critical, Optional, Important, Optional, Important, Optional, Important, Optional];
    let arrivals = (0..6000).map(|n| (ms(3) * n as u32 / 2, tiers[n % 8]));
    let results = offer(&layer, arrivals, |_| ms(4)).await;

    let settled = || results.iter().enumerate().take(5600).skip(4000);
    let served = |tier| settled().filter(|(n, result)| tiers[n % 8] == tier && result.0 == "200").count();
    assert_eq!([served(Critical), served(Optional)], [200, 0]);
    assert!((390..=410).contains(&served(Important)), "{}", served(Important));
    for (_, (outcome, delay)) in settled() {
        assert!(outcome == "runtime_delay" || *delay <= ms(100), "{outcome} after {delay:?}");
    }

    let calm = offer(&layer, (0..100).map(|n| (ms(500) + ms(8) * n, Optional)), |_| ms(4)).await;
    assert_eq!((refused(&calm), layer.handle().snapshot().in_flight), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_burst_at_start_up_or_after_idling_is_served() {
    let layer = ShedLayer::new();
    for _ in 0..2 {
        assert_eq!(refused(&offer(&layer, (0..200).map(|_| (ms(0), Important)), |_| ms(2)).await), 0);
        sleep(secs(3600)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn one_stall_is_worked_off() {
    let cost = |index| if index == 200 { secs(1) } else { ms(2) };
    let results = offer(&ShedLayer::new(), (0..1000).map(|n| (ms(4) * n, Important)), cost).await;
    assert_eq!(refused(&results), 0);
}

#[tokio::test(start_paused = true)]
async fn bursts_on_a_25_microsecond_handler_are_served() {
    let arrivals = (0..5000).map(|n| (ms(50) * (n / 1000), Important));
    assert_eq!(refused(&offer(&ShedLayer::new(), arrivals, |_| Duration::from_micros(25)).await), 0);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_fans_out_costs_no_refusals() {
    tokio::spawn(async {
        loop {
            let tiny = (0..1000).map(|_| async { burn(Duration::from_micros(25)) });
            tiny.collect::<JoinSet<_>>().join_all().await;
            sleep(ms(75)).await;
        }
    });
    let results = offer(&ShedLayer::new(), (0..1000).map(|n| (ms(2) * n, Important)), |_| ms(1)).await;
    assert_eq!(refused(&results), 0);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_takes_much_of_every_turn_costs_no_refusals() {
    tokio::spawn(async {
        loop {
            burn(ms(10));
            tokio::task::yield_now().await;
        }
    });
    let layer = RuntimeDelayLayer::new();
    let service = layer.layer(service_fn(async |_| {
        burn(ms(1));
        Ok::<_, Infallible>(Response::new(Body::empty()))
    }));
    // Like sockets, this brings in once a turn all that is due: one request every 3 ms.
    let (start, mut calls) = (Instant::now(), JoinSet::new());
    while calls.len() < 2000 {
        let due = start.elapsed().as_millis() as usize / 3;
        (calls.len()..due).for_each(|_| _ = calls.spawn(service.clone().oneshot(get("/"))));
        tokio::task::yield_now().await;
    }
    let now = layer.handle().snapshot();
    assert!(now.total.refused.is_empty() && now.queued < 60, "{now:?}");
}

#[tokio::test(start_paused = true)]
async fn observing_counts_a_lasting_backlog_but_not_a_burst_or_critical_requests() {
    for (count, tier, counts) in [(100, Important, false), (1000, Important, true), (1000, Critical, false)] {
        let layer = RuntimeDelayLayer::new().observe_only();
        offer(&layer, (0..10).map(|n| (ms(10) * n, tier)), |_| ms(0)).await;
        assert_eq!(refused(&offer(&layer, (0..count).map(|n| (ms(1) * n, tier)), |_| ms(3)).await), 0);
        let would_refuse = layer.handle().snapshot().total.would_refuse;
        assert_eq!(would_refuse.contains_key("runtime_delay"), counts, "{count} {tier:?}");
    }
}

/// hyper calls for every stream that it has read, and only then runs them.
#[tokio::test(start_paused = true)]
async fn http2_streams_that_are_called_in_one_batch_are_still_paced() {
    let mut service = ShedLayer::new().max_wait(ms(100)).layer(service_fn(async |_| {
        burn(ms(2));
        Ok::<_, Infallible>(Response::new(Body::empty()))
    }));
    let (start, mut calls) = (Instant::now(), JoinSet::new());
    while start.elapsed() < secs(3) {
        for _ in calls.len()..2 * start.elapsed().as_millis() as usize + 1 {
            let mut request = get("/");
            *request.version_mut() = http::Version::HTTP_2;
            calls.spawn(service.call(request));
        }
        sleep(ms(1)).await;
    }
    let outcomes: Vec<_> = calls.join_all().await.iter().flatten().map(outcome).collect();
    let served = outcomes.iter().filter(|outcome| *outcome == "200").count();
    assert!((1400..1600).contains(&served), "{served} of {}", outcomes.len());
}

/// Sends two seconds of backlog in each of six, with or without a deadline. Gives the refusals.
async fn refused_in_a_long_burst(timeout: Option<&'static str>) -> usize {
    let service = ShedLayer::new().deadline(DeadlineLayer::new()).layer(service_fn(async |_| {
        burn(ms(10));
        Ok::<_, Infallible>(Response::new(Body::empty()))
    }));
    let (start, mut calls) = (Instant::now(), JoinSet::new());
    while calls.len() < 1800 {
        for _ in calls.len()..3 * start.elapsed().as_millis() as usize / 10 + 1 {
            let request = timeout.into_iter().fold(get("/"), |it, timeout| it.with("grpc-timeout", timeout));
            calls.spawn(service.clone().oneshot(request));
        }
        sleep(ms(1)).await;
    }
    calls.join_all().await.iter().flatten().filter(|response| outcome(response) != "200").count()
}

#[tokio::test(start_paused = true)]
async fn a_deadline_is_the_patience_of_its_request() {
    assert!(refused_in_a_long_burst(None).await > 500);
    sleep(secs(60)).await;
    assert_eq!(refused_in_a_long_burst(Some("30S")).await, 0);
}

/// Uses up a turn with handlers that compute, and gives the calls. The last of them wait.
fn crowd(app: &App) -> Vec<Call> {
    let mut calls: Vec<_> = (0..10).map(|_| app.send(job(4))).collect();
    assert_eq!(calls[9].outcome(), "pending");
    calls
}

#[tokio::test(start_paused = true)]
async fn a_newcomer_in_a_fresh_turn_does_not_pass_those_who_wait_until_the_layer_is_off() {
    let layer = RuntimeDelayLayer::new();
    let (handle, app) = (layer.handle(), Work::Compute.behind(&layer));
    let elsewhere = Work::Compute.behind(&layer);
    let mut calls = crowd(&app);
    let on_another_runtime = move || paused().block_on(async { elsewhere.ask(get("/")) });
    assert_eq!(std::thread::spawn(on_another_runtime).join().unwrap(), "200");
    tokio::task::yield_now().await;
    calls.push(app.send(job(4)));
    assert_eq!(calls[10].outcome(), "pending");
    handle.set_enabled(false);
    assert!(calls.iter_mut().all(|call| call.outcome() == "200") && handle.snapshot().queued == 0);
}

#[tokio::test(start_paused = true)]
async fn an_http2_stream_waits_for_its_own_task_only_after_a_long_turn() {
    let app = App::new(RuntimeDelayLayer::new());
    let starts_when_called = || {
        let (mut request, before) = (get("/"), app.backend.started().len());
        *request.version_mut() = http::Version::HTTP_2;
        let _call = app.call(request);
        app.backend.started().len() > before
    };
    sleep(secs(1000)).await;
    assert!(starts_when_called());
    burn(ms(10));
    tokio::task::yield_now().await;
    assert!(!starts_when_called());
}
