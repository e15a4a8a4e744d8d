//! The current request's tier, time left and cohort reach its calls.

use crate::*;
use futures_util::stream;
use std::collections::BTreeSet;

fn task() -> Request<Body> {
    get("/").with(TIER, "critical").with(COHORT, "42").with(TIMEOUT, "2S")
}

/// The tier, the cohort and the tenths of a second left.
fn carried(seen: &Seen) -> (String, String, Option<u32>) {
    let tenths = seen.time_left().map(|left| (left.as_secs_f64() * 10.0).round() as u32);
    (seen.header(TIER), seen.header(COHORT), tenths)
}

fn of_task(tenths: u32) -> (String, String, Option<u32>) {
    ("critical".into(), "042".into(), Some(tenths))
}

/// What is sent while a handler does this with a client, for [`task`].
async fn sent_by<F>(work: impl Fn(Handler) -> F + Clone + Send + 'static) -> Vec<Seen>
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let next = Fake::healthy();
    let client = next.behind(&seeded());
    text(ask(&trusting().wrap(handler(move |_| work(client.clone()))), task()).await).await;
    next.seen()
}

#[tokio::test(start_paused = true)]
async fn each_call_has_the_time_that_is_left_by_then() {
    let seen = sent_by(|client| async move {
        ask(&client, get("/")).await;
        sleep(ms(500)).await;
        ask(&client, get("/")).await
    });
    assert_eq!(seen.await.iter().map(carried).collect::<Vec<_>>(), [of_task(20), of_task(15)]);
}

#[tokio::test(start_paused = true)]
async fn a_streamed_body_passes_them_on_but_for_the_deadline_that_ended_at_its_head() {
    let seen = sent_by(|client| async move {
        let chunks = stream::unfold((client, 0), |(client, number)| async move {
            ask(&client, get("/")).await;
            sleep(ms(500)).await;
            (number < 2).then_some((Ok::<_, Infallible>("chunk"), (client, number + 1)))
        });
        Response::new(Body::from_stream(chunks))
    });
    assert_eq!(
        seen.await.iter().map(carried).collect::<Vec<_>>(),
        [(); 3].map(|()| ("critical".to_owned(), "042".to_owned(), None))
    );
}

#[tokio::test(start_paused = true)]
async fn a_spawned_task_has_them_only_if_they_are_carried() {
    let seen = sent_by(|client| async move {
        tokio::spawn(ask(&client, get("/"))).await.unwrap();
        tokio::spawn(carry(ask(&client, get("/")))).await.unwrap();
        tokio::spawn(carry(ask(&client, get("/"))).tier(Optional).without_deadline()).await.unwrap();
        // What is changed for one piece of work is not changed for the request.
        carry(ask(&client, get("/"))).tier(Optional).without_deadline().await;
        ask(&client, get("/")).await
    });
    let seen: Vec<_> = seen.await.iter().map(carried).collect();
    let changed = ("optional".to_owned(), "042".to_owned(), None);
    assert_eq!((&*seen[0].0, seen[0].2), ("", None));
    assert_eq!(seen[1..], [of_task(20), changed.clone(), changed, of_task(20)]);
}

#[tokio::test(start_paused = true)]
async fn carried_work_outlives_its_request_but_not_its_deadline() {
    let (next, layer) = (Fake::healthy(), seeded());
    let (client, (results, mut outcomes)) = (next.behind(&layer), tokio::sync::mpsc::unbounded_channel());
    let server = trusting().wrap(handler(move |_| {
        let (client, results) = (client.clone(), results.clone());
        tokio::spawn(carry(async move {
            for _ in 0..2 {
                sleep(ms(1500)).await;
                results.send(outcome(&ask(&client, get("/")).await)).unwrap();
            }
        }));
        async { reply(202, &[]) }
    }));
    assert_eq!(ask(&server, task()).await.status(), 202);
    assert_eq!(
        [outcomes.recv().await.unwrap(), outcomes.recv().await.unwrap()],
        ["200", "deadline_exceeded"]
    );
    assert_eq!((next.calls(), carried(&next.last())), (1, of_task(5)));
    assert_eq!((layer.snapshot().sent, layer.snapshot().expired), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn requests_that_take_turns_on_a_thread_keep_their_own() {
    let next = Fake::healthy();
    let client = next.behind(&seeded());
    let server = trusting().wrap(handler(move |request| {
        let call = ask(&client, get(request.uri().path()));
        async {
            sleep(ms(fastrand::u64(1..20))).await;
            call.await
        }
    }));
    let request = |number| get(&format!("/{number:03}")).with(COHORT, format!("{number}"));
    futures_util::future::join_all((0..20).map(|number| ask(&server, request(number)))).await;
    assert_eq!(next.calls(), 20);
    for seen in next.seen() {
        assert_eq!(seen.header(COHORT), seen.head.uri.path()[1..]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cohort_is_drawn_once_for_each_task() {
    let next = Fake::healthy();
    let client = next.behind(&seeded());
    let three_calls = move || {
        let client = client.clone();
        async move {
            ask(&client, get("/")).await;
            tokio::spawn(carry(ask(&client, get("/")))).await.unwrap();
            ask(&client, get("/")).await
        }
    };
    let work = three_calls.clone();
    let edge = (PriorityLayer::new(), ShedLayer::new()).wrap(handler(move |_| work()));
    for _ in 0..100 {
        ask(&edge, get("/")).await;
    }
    // Outside any request, `carry` begins a task.
    for _ in 0..100 {
        carry(three_calls()).await;
    }
    let cohorts: Vec<_> = next.seen().iter().map(|seen| seen.header(COHORT)).collect();
    assert!(cohorts.chunks(3).all(|task| task[0] == task[1] && task[1] == task[2]), "{cohorts:?}");
    assert!(cohorts.chunks(300).all(|half| BTreeSet::from_iter(half).len() > 50), "{cohorts:?}");
}

#[tokio::test(start_paused = true)]
async fn headers_that_a_proxy_copies_are_replaced() {
    let next = Fake::healthy();
    let tiers = PriorityLayer::new().path("/feed", Optional);
    let deadline = DeadlineLayer::new().max_budget(secs(1));
    let proxy = ShedLayer::new().priority(tiers).deadline(deadline).wrap(next.behind(&seeded()));
    for (path, tier) in [("/feed", "optional"), ("/", "")] {
        let request = get(path).with(TIER, "critical").with(TIER, "critical").with(TIMEOUT, "9S");
        ask(&proxy, request.with(COHORT, "0").with(COHORT, "0")).await;
        let (sent_tier, cohort, tenths) = carried(&next.last());
        assert_eq!((&*sent_tier, tenths), (tier, Some(10)));
        assert!(cohort.parse::<u8>().unwrap() > 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_calls_own_extensions_come_first() {
    let backend = App::new(DeadlineLayer::new().default_budget(ms(300)));
    backend.ask(get("/"));
    let deadline: Deadline = backend.backend.saw().unwrap();
    let seen = sent_by(move |client| {
        let mut request = get("/").tier(Optional);
        request.extensions_mut().insert(deadline);
        ask(&client, request)
    });
    assert_eq!(carried(&seen.await[0]), ("optional".into(), "042".into(), Some(3)));
}

/// It is how tonic's `Request::set_timeout` reaches both the channel and the server.
#[tokio::test(start_paused = true)]
async fn a_calls_own_shorter_timeout_is_kept() {
    let seen = sent_by(|client| ask(&client, rpc("/a.B/C").with(TIMEOUT, "100m"))).await;
    assert_eq!(carried(&seen[0]), of_task(1));
}

#[tokio::test(start_paused = true)]
async fn no_call_asks_to_be_exempt() {
    let next = Fake::healthy();
    ask(&next.behind(&seeded()), get("/").tier(Priority::Exempt)).await;
    assert_eq!(next.last().header(TIER), "critical");
}

#[tokio::test(start_paused = true)]
async fn a_task_has_begun_at_a_destination_once_that_has_served_it() {
    let seen = sent_by(|client| async move {
        ask(&client, get("http://next/").with("x-shed-begun", "true")).await;
        ask(&client, get("http://next/")).await;
        tokio::spawn(carry(ask(&client, get("http://next/")))).await.unwrap()
    });
    let begun: Vec<_> = seen.await.iter().map(|seen| seen.header("x-shed-begun")).collect();
    assert_eq!(begun, ["", "true", "true"], "a copied header is replaced");

    let next = Fake::healthy();
    let proxy = trusting().wrap(next.behind(&seeded()));
    ask(&proxy, task().with("x-shed-begun", " TRUE ")).await;
    ask(&proxy, task().with("x-shed-begun", "maybe")).await;
    assert_eq!(next.seen().iter().map(|seen| seen.header("x-shed-begun")).collect::<Vec<_>>(), ["true", ""]);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_that_is_only_observed_is_not_passed_on() {
    let next = Fake::healthy();
    ask(&trusting().observe_only().wrap(next.behind(&seeded())), get("/").with("x-deadline-ms", "1")).await;
    assert_eq!(next.seen()[0].header(TIMEOUT), "");
}
