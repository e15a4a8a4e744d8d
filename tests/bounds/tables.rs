//! What is remembered of routes, callers, destinations and limits.

use crate::*;

fn answering(layer: impl Wraps<Handler>) -> App {
    Work::Sleep.behind(layer)
}

fn by_path() -> ShedLayer {
    ShedLayer::new().route_key(|head| Some(head.path()))
}

// Only the cap judges its memory, since the metrics' thread takes its part of that in its own time.
capped!(routes_and_their_names, 64 * MIB, {
    let layer = by_path();
    let (handle, app) = (layer.handle(), answering(layer));
    for number in 0..10 * 4_095 {
        let path = format!("/{number:0<5}/{number}/{}", "a".repeat(2_000));
        assert_eq!([(); 2].map(|()| app.ask(get(&path))), ["200"; 2]);
    }
    let routes = handle.snapshot().routes;
    assert_eq!((routes.len(), routes.keys().map(String::len).max()), (4_096, Some(200)));
    assert_eq!(routes["other"].counts.admitted, 19 * 4_095);
});

capped!(
    #[cfg_attr(debug_assertions, ignore = "takes ten seconds or more without `--release`")]
    known_callers_and_their_names,
    2 * MIB,
    {
        let key = |head: &Head<'_>| head.extensions.get::<usize>().copied();
        let app =
            answering(ShedLayer::new().fair_by(key).name_callers(move |head| Some(key(head)?.to_string())));
        tenfold(200_000, async |number| {
            let mut request = get("/");
            request.extensions_mut().insert(number);
            assert_eq!(app.ask(request), "200");
        })
        .await;
    }
);

capped!(callers_whose_use_a_queue_remembers, 16 * MIB, {
    let app = answering(ConcurrencyLayer::new(1).queue(Queue::new(1)).fair_by_header("tenant"));
    // They are swept when their number has doubled.
    tenfold(2 * 1_024, async |number| {
        let [first, second] = [(); 2].map(|()| get("/").with("tenant", number.to_string()));
        let (held, mut waiting) = (app.answer(first), app.send(second));
        assert_eq!(waiting.outcome(), "pending");
        drop(held);
        assert_eq!(waiting.outcome(), "200");
    })
    .await;
});

capped!(destinations, 8 * MIB, {
    let layer = ClientLayer::new();
    let refusing = GateLayer::from_gate(Always(Reason::QueueFull));
    let app = answering((layer.clone(), refusing));
    tenfold(4_096, async |number| assert_eq!(app.ask(get(&format!("http://host-{number}/"))), "queue_full"))
        .await;
    assert_eq!(layer.snapshot().destinations, 4_096);
});

capped!(changes_of_the_limit, 4 * MIB, {
    let layer = ShedLayer::new();
    let (handle, app) = (layer.handle(), Work::pool(4).behind(layer));
    while handle.snapshot().limit_changes.values().sum::<u64>() < 640 {
        play(&app, [(100, &|_| job(20))], 0..2).await;
        play(&app, [(500, &|_| job(20))], 0..4).await;
    }
    let Snapshot { limit_history, limit_changes, .. } = handle.snapshot();
    assert_eq!(limit_history.len(), 64);
    assert!(limit_changes["raise"] >= limit_changes["queue_found"], "{limit_changes:?}");
});
