//! Random stacks under random arrivals, cancellations, panics and reconfiguration, in paused time.

use futures_util::{FutureExt, future::BoxFuture};
use http::{Request, Response, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{collection::vec, option, sample::select};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::task::{JoinError, JoinHandle};
use tokio::time::{sleep, timeout};
use tower::util::BoxCloneService;
use tower::{Layer, Service, ServiceExt, service_fn};
use tower_shed::{Priority::*, *};

type Stack = BoxCloneService<Request<Job>, Response<UnsyncBoxBody<bytes::Bytes, Infallible>>, &'static str>;

/// Longer than any wait, so whatever is still going on by then is stuck.
const FOREVER: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug)]
enum Part {
    Fixed {
        limit: usize,
        queue: Option<(usize, u64, DropPolicy)>,
        release_at_head: bool,
        share_slot: bool,
        by_cost: bool,
    },
    Adaptive {
        ceiling: usize,
    },
    Shed {
        limit: usize,
        length: usize,
    },
    RuntimeDelay,
    Deadline,
    Gauge,
    Priority,
    SlowStart,
    /// Ours around tower's limit, which is often not ready.
    Unready {
        limit: usize,
        refuse: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Answer,
    Fail,
    Panic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Caller {
    Reads { after: u64 },
    LeavesAfter(u64),
    NeverPolls,
}

#[derive(Clone, Debug)]
struct Plan {
    tier: Priority,
    deadline: Option<u64>,
    tenant: u8,
    cost: usize,
    work: u64,
    /// Whether the work needs one of the pool's connections, and whether it is done in the body.
    is_pooled: bool,
    is_streamed: bool,
    end: End,
    caller: Caller,
}

/// Times are in milliseconds. The first number of a change picks a layer.
#[derive(Clone, Debug)]
enum Event {
    Arrive(Plan),
    Pause(u64),
    Limit(usize, usize),
    Observe(usize, bool),
    Enable(usize, bool),
    Drain(usize, bool),
    Pressure(f64),
}

fn part() -> impl Strategy<Value = Part> {
    use DropPolicy::*;
    let queue = option::of((1..6_usize, 1..200_u64, select(&[Oldest, Newest, Random, LowestPriority][..])));
    prop_oneof![
        4 => (1..5_usize, queue, any::<[bool; 3]>()).prop_map(|(limit, queue, [release_at_head, share_slot, by_cost])| {
            Part::Fixed { limit, queue, release_at_head, share_slot, by_cost }
        }),
        1 => (1..40_usize).prop_map(|ceiling| Part::Adaptive { ceiling }),
        2 => (1..20_usize, 1..6_usize).prop_map(|(limit, length)| Part::Shed { limit, length }),
        1 => (1..4_usize, any::<bool>()).prop_map(|(limit, refuse)| Part::Unready { limit, refuse }),
        5 => select(vec![Part::RuntimeDelay, Part::Deadline, Part::Gauge, Part::Priority, Part::SlowStart]),
    ]
}

fn event() -> impl Strategy<Value = Event> {
    let end = prop_oneof![6 => Just(End::Answer), 1 => Just(End::Fail), 1 => Just(End::Panic)];
    let caller = prop_oneof![
        6 => (0..20_u64).prop_map(|after| Caller::Reads { after }),
        2 => (0..80_u64).prop_map(Caller::LeavesAfter),
        1 => Just(Caller::NeverPolls),
    ];
    let tier = select(&[Optional, Important, Important, Critical, Exempt][..]);
    let cost = select(&[0, 1, 1, 1, 2, 2, 3, 4, usize::MAX][..]);
    let shape = (0..6_u8, cost, any::<bool>(), prop::bool::weighted(0.3));
    let plan = (tier, option::weighted(0.3, 0..80_u64), 0..80_u64, end, caller, shape).prop_map(
        |(tier, deadline, work, end, caller, (tenant, cost, is_pooled, is_streamed))| Plan {
            tier,
            deadline,
            tenant,
            cost,
            work,
            is_pooled,
            is_streamed,
            end,
            caller,
        },
    );
    let (layer, rarely) = (0..12_usize, prop::bool::weighted(0.3));
    prop_oneof![
        40 => plan.prop_map(Event::Arrive),
        15 => (0..40_u64).prop_map(Event::Pause),
        3 => (layer.clone(), 1..8_usize).prop_map(|(layer, limit)| Event::Limit(layer, limit)),
        1 => (layer.clone(), rarely).prop_map(|(layer, on)| Event::Observe(layer, on)),
        1 => (layer.clone(), rarely).prop_map(|(layer, off)| Event::Enable(layer, !off)),
        1 => (layer, rarely).prop_map(|(layer, on)| Event::Drain(layer, on)),
        2 => (0.5..1.1).prop_map(Event::Pressure),
    ]
}

fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The request's body. Only the handler counts a start.
struct Job {
    plan: Plan,
    starts: Arc<AtomicUsize>,
}

const CONNECTIONS: usize = 2;

/// The pool is waited for through the bottleneck, if there is one.
#[derive(Clone)]
struct Database {
    pool: Arc<Semaphore>,
    bottleneck: Option<Bottleneck>,
}

impl Database {
    async fn work(self, plan: Plan) -> Result<(), Overloaded> {
        let _connection = match &self.bottleneck {
            _ if !plan.is_pooled => None,
            Some(bottleneck) => bottleneck.wait(self.pool.acquire()).await?.ok(),
            None => self.pool.acquire().await.ok(),
        };
        sleep(millis(plan.work)).await;
        if plan.end == End::Panic {
            // Unwinds like a panic, without the message and the backtrace.
            std::panic::resume_unwind(Box::new(End::Panic));
        }
        Ok(())
    }
}

fn handler(database: Database) -> Stack {
    BoxCloneService::new(service_fn(move |request: Request<Job>| {
        request.body().starts.fetch_add(1, Relaxed);
        let work = database.clone().work(request.body().plan.clone());
        async move {
            let Plan { is_streamed, end, .. } = request.body().plan;
            let body = if is_streamed {
                StreamBody::new(work.map(|_| Ok(Frame::data("done".into()))).into_stream()).boxed_unsync()
            } else if let Err(overloaded) = work.await {
                return Ok(overloaded.response());
            } else {
                Full::from("done").boxed_unsync()
            };
            if end == End::Fail { Err("failed") } else { Ok(Response::new(body)) }
        }
    }))
}

fn plan_of<'a>(head: &Head<'a>) -> &'a Plan {
    head.extensions.get().expect("each request has its plan")
}

fn wrap(part: &Part, is_fair: bool, gauge: &Gauge, inner: Stack) -> (Stack, Handle) {
    fn boxed<G: Gate>(mut layer: GateLayer<G>, (is_fair, inner): (bool, Stack)) -> (Stack, Handle) {
        if is_fair {
            let weight = |tenant: u8| [1.0, 1.0, 3.0, 0.0, f64::NAN, f64::INFINITY][usize::from(tenant)];
            layer = layer
                .fair_by(|head| plan_of(head).tenant)
                .fair_weight(move |head| weight(plan_of(head).tenant));
        }
        let service = layer.layer(inner).map_response(|response| response.map(BodyExt::boxed_unsync));
        (BoxCloneService::new(service), layer.handle())
    }
    let inner = (is_fair, inner);
    let tiers = || PriorityLayer::new().pressure(gauge.clone());
    match *part {
        Part::Fixed { limit, queue, release_at_head, share_slot, by_cost } => {
            let mut layer = ConcurrencyLayer::new(limit);
            if let Some((length, wait, policy)) = queue {
                layer = layer.queue(Queue::new(length).max_wait(millis(wait)).drop_policy(policy));
            }
            let layer = if by_cost { layer.cost(|head| plan_of(head).cost) } else { layer };
            let layer = if release_at_head { layer.release_at_head() } else { layer };
            boxed(if share_slot { layer.share_slot() } else { layer }, inner)
        }
        Part::Adaptive { ceiling } => boxed(ConcurrencyLayer::adaptive().ceiling(ceiling), inner),
        Part::Shed { limit, length } => {
            let fixed = ConcurrencyLayer::new(limit).queue(Queue::new(length));
            boxed(ShedLayer::new().priority(tiers()).deadline(DeadlineLayer::new()).concurrency(fixed), inner)
        }
        Part::RuntimeDelay => boxed(RuntimeDelayLayer::new(), inner),
        Part::Deadline => boxed(DeadlineLayer::new(), inner),
        Part::Gauge => boxed(GaugeLayer::new(gauge.clone()).threshold(0.8), inner),
        Part::Priority => boxed(tiers(), inner),
        Part::SlowStart => boxed(SlowStartLayer::new(millis(300)).start_now(), inner),
        Part::Unready { limit, refuse } => {
            let inner = (is_fair, BoxCloneService::new(tower::limit::ConcurrencyLimit::new(inner.1, limit)));
            boxed(if refuse { ShedLayer::new().refuse_when_not_ready() } else { ShedLayer::new() }, inner)
        }
    }
}

#[derive(Debug)]
enum Outcome {
    Answered(StatusCode, Option<Reason>),
    Failed,
    Left,
}

fn call(stack: &mut Stack, job: Job) -> BoxFuture<'static, Outcome> {
    let Plan { tier, deadline, caller, .. } = job.plan;
    let mut request = Request::builder().extension(tier).extension(job.plan.clone());
    if let Some(deadline) = deadline {
        request = request.header("connect-timeout-ms", deadline);
    }
    let future = stack.call(request.body(job).unwrap());
    Box::pin(async move {
        let (patience, pause) = match caller {
            Caller::Reads { after } => (2 * FOREVER, after),
            Caller::LeavesAfter(patience) => (millis(patience), 0),
            Caller::NeverPolls => return Outcome::Left,
        };
        match timeout(patience, future).await {
            Ok(Ok(response)) => {
                let outcome = Outcome::Answered(response.status(), response.extensions().get().copied());
                sleep(millis(pause)).await;
                response.into_body().collect().await.unwrap();
                outcome
            }
            Ok(Err(_)) => Outcome::Failed,
            Err(_) => Outcome::Left,
        }
    })
}

fn judge(plan: &Plan, outcome: Result<Outcome, JoinError>, starts: usize) {
    let fits = match &outcome {
        Ok(Outcome::Answered(StatusCode::SERVICE_UNAVAILABLE, Some(_))) => starts == 0 && plan.tier != Exempt,
        Ok(Outcome::Answered(StatusCode::SERVICE_UNAVAILABLE, None)) => {
            starts == 1 && plan.is_pooled && plan.tier != Exempt
        }
        Ok(Outcome::Answered(StatusCode::PAYLOAD_TOO_LARGE, Some(Reason::TooLarge))) => {
            starts == 0 && plan.cost > 1 && plan.tier != Exempt
        }
        Ok(Outcome::Answered(StatusCode::GATEWAY_TIMEOUT, None)) => starts <= 1 && plan.deadline.is_some(),
        Ok(Outcome::Answered(StatusCode::OK, None)) => {
            // A body that is refused a connection does not get as far as its panic.
            starts == 1
                && (plan.end == End::Answer || plan.end == End::Panic && plan.is_streamed && plan.is_pooled)
        }
        Ok(Outcome::Answered(..)) => false,
        Ok(Outcome::Failed) => starts == 1 && plan.end == End::Fail,
        Ok(Outcome::Left) => starts <= 1,
        Err(_) => starts == 1 && plan.end == End::Panic,
    };
    assert!(fits, "{plan:?} started {starts} times and ended as {outcome:?}");
    if let Err(error) = outcome {
        assert!(error.into_panic().is::<End>(), "a layer panicked");
    }
}

async fn play(parts: Vec<(Part, bool)>, events: Vec<Event>, bottleneck: Option<Bottleneck>) {
    let database = Database { pool: Arc::new(Semaphore::new(CONNECTIONS)), bottleneck };
    let (gauge, mut stack, mut handles) = (Gauge::new(1.0), handler(database.clone()), Vec::new());
    for (part, is_fair) in &parts {
        let handle;
        (stack, handle) = wrap(part, *is_fair, &gauge, stack);
        handles.push(handle);
    }
    let layer = |index: usize| &handles[index % handles.len()];
    let mut requests: Vec<(Plan, Arc<AtomicUsize>, JoinHandle<Outcome>)> = Vec::new();
    for event in events {
        match event {
            Event::Arrive(plan) => {
                let starts = Arc::new(AtomicUsize::new(0));
                let job = Job { plan: plan.clone(), starts: starts.clone() };
                requests.push((plan, starts, tokio::spawn(call(stack.ready().await.unwrap(), job))));
            }
            Event::Pause(length) => sleep(millis(length)).await,
            // Not every layer has a limit.
            Event::Limit(index, limit) => _ = layer(index).set(Setting::Limit(limit)),
            Event::Observe(index, on) => layer(index).set_observe_only(on),
            Event::Enable(index, on) => layer(index).set_enabled(on),
            Event::Drain(index, true) => drop(layer(index).drain()),
            Event::Drain(index, false) => layer(index).resume(),
            Event::Pressure(pressure) => gauge.set(pressure),
        }
    }

    let mut ended = Vec::new();
    for (plan, starts, task) in requests {
        ended.push((plan, starts, timeout(FOREVER, task).await.expect("a request never ended")));
    }
    // A refused request must not start later either.
    sleep(FOREVER).await;
    for (plan, starts, outcome) in ended {
        judge(&plan, outcome, starts.load(Relaxed));
    }
    assert_eq!(database.pool.available_permits(), CONNECTIONS);
    for handle in &handles {
        let snapshot = handle.snapshot();
        let places: usize = snapshot.bottlenecks.values().map(|it| it.pending + it.queued).sum();
        assert_eq!((snapshot.cost_in_flight.unwrap_or(0), places), (0, 0), "{snapshot:?}");
        assert_eq!((snapshot.in_flight, snapshot.queued), (0, 0), "{snapshot:?}");
        timeout(millis(100), handle.drain()).await.expect("something still counts as in flight");
    }
    // No snapshot shows the count under a ceiling, but a ceiling of one is open only if it is zero.
    for handle in &handles {
        handle.resume();
        _ = handle.set(Setting::Ceiling(1));
    }
    let plan = Plan {
        tier: Critical,
        deadline: None,
        tenant: 0,
        cost: 1,
        work: 0,
        is_pooled: true,
        is_streamed: false,
        end: End::Answer,
        caller: Caller::Reads { after: 0 },
    };
    let last = call(stack.ready().await.unwrap(), Job { plan, starts: Arc::default() }).await;
    assert!(matches!(last, Outcome::Answered(StatusCode::OK, None)), "an idle stack gave {last:?}");
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` search further.
fn config() -> Config {
    let given = Config::default();
    let rng_seed = if given.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { given.rng_seed };
    Config { rng_seed, failure_persistence: None, ..given }
}

fn search(bottleneck: impl Strategy<Value = Option<Option<u64>>>) {
    let cases = (vec((part(), any::<bool>()), 1..5), vec(event(), 1..150), bottleneck);
    let found = TestRunner::new(config()).run(&cases, |(parts, events, bottleneck)| {
        let bounded = |db: Bottleneck, wait| db.max_wait(millis(wait));
        let bottleneck = bottleneck.map(|max_wait| max_wait.into_iter().fold(Bottleneck::new("db"), bounded));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(play(parts, events, bottleneck));
        Ok(())
    });
    found.unwrap_or_else(|error| panic!("{error}"));
}

/// Bottlenecks come second, since the first that is made changes what every layer of the process does.
#[test]
fn each_request_has_one_outcome_and_nothing_stays_held() {
    search(Just(None));
    search(option::of(1..300_u64).prop_map(Some));
}
