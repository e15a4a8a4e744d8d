//! The adaptive limit's bound on all requests. The clock stands still, so no route is ever limited.

use crate::support::*;

/// Sends requests that stay open until one is refused, and gives those that were not.
fn fill(app: &App, path: &str, tier: Priority) -> Vec<Call> {
    let open = |mut call: Call| match &*call.outcome() {
        "pending" => Some(call),
        outcome => {
            assert_eq!(outcome, "concurrency_limit");
            None
        }
    };
    (0..200_000).map_while(|_| open(app.send(get(path).tier(tier)))).collect()
}

#[tokio::test(start_paused = true)]
async fn it_is_a_hundred_thousand_and_counts_until_the_head() {
    let app = App::new(ConcurrencyLayer::adaptive());
    let _streams = [(); 3].map(|()| app.answer(get("/stream")));
    assert_eq!(fill(&app, "/hold", Important).len(), 100_000);
    assert_eq!(app.ask(get("/")), "200");
}

#[tokio::test(start_paused = true)]
async fn the_last_tenth_is_not_for_optional_requests_or_for_a_route_that_hangs() {
    let layer = ConcurrencyLayer::adaptive().ceiling(100).route_key(|head| Some(head.path()));
    let app = App::new(layer);
    assert_eq!(fill(&app, "/hold", Optional).len(), 90);
    assert_eq!(fill(&app, "/hold", Important).len(), 100, "there is no other route to keep it for");

    app.backend.release(4);
    assert_eq!(["/hold/a", "/hold/a", "/hold/b", "/hold/b"].map(|path| app.ask(get(path))), ["200"; 4]);
    let hung = fill(&app, "/hold/a", Important);
    assert_eq!(hung.len(), 90);
    assert_eq!(fill(&app, "/hold/b", Important).len(), 10);
    assert_eq!(fill(&app, "/hold/a", Critical).len(), 10);
}

#[tokio::test(start_paused = true)]
async fn critical_traffic_has_the_last_tenth_of_a_single_route() {
    let app = App::new(ConcurrencyLayer::adaptive().ceiling(100));
    assert_eq!(app.ask(get("/").tier(Critical)), "200");
    let hung = fill(&app, "/hold", Important);
    assert_eq!((hung.len(), fill(&app, "/hold", Critical).len()), (90, 10));
}

#[test]
fn it_is_one_bound_over_all_threads_and_can_be_lowered() {
    let layer = ConcurrencyLayer::adaptive().unlimited("/hold").ceiling(640);
    let on_a_new_thread = |work: &(dyn Fn(&App) -> Vec<Call> + Sync)| {
        std::thread::scope(|scope| scope.spawn(|| work(&App::new(&layer))).join().unwrap())
    };
    let few = |app: &App| (0..15).map(|_| app.send(get("/hold"))).collect();
    let all = |app: &App| fill(app, "/hold", Important);
    let _spread: Vec<_> = (0..8).map(|_| on_a_new_thread(&few)).collect();

    layer.handle().set(Setting::Ceiling(125)).unwrap();
    assert_eq!(on_a_new_thread(&all).len(), 5);
    layer.handle().set(Setting::Ceiling(640)).unwrap();
    let rest = on_a_new_thread(&all);
    assert_eq!((rest.len(), on_a_new_thread(&all).len()), (520, 0));
}

#[tokio::test(start_paused = true)]
async fn nor_is_the_last_tenth_for_an_unlimited_path() {
    let layer = ConcurrencyLayer::adaptive().unlimited("/hold").ceiling(100);
    let app = App::new(layer.route_key(|head| Some(head.path())));
    assert_eq!(["/a", "/a", "/b", "/b"].map(|path| app.ask(get(path))), ["200"; 4]);
    let polls = fill(&app, "/hold", Important);
    assert_eq!((polls.len(), &*app.ask(get("/a"))), (90, "200"));
}

#[test]
fn threads_that_race_for_the_last_places_fill_them_exactly() {
    for (ceiling, rounds) in [(1, 2000), (41, 100)] {
        let layer = ConcurrencyLayer::adaptive().unlimited("/hold").ceiling(ceiling);
        let barrier = std::sync::Barrier::new(3);
        let race = || {
            let app = App::new(&layer);
            let round = |_| {
                barrier.wait();
                let admitted = fill(&app, "/hold", Critical);
                barrier.wait();
                admitted.len()
            };
            (0..rounds).map(round).collect::<Vec<_>>()
        };
        let [a, b, c] = std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(race)).map(|thread| thread.join().unwrap())
        });
        (0..rounds).for_each(|round| assert_eq!(a[round] + b[round] + c[round], ceiling));
    }
}
