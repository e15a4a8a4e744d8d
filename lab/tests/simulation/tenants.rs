//! Tenants that flood one route, beside four that each use a tenth of its capacity.

use lab::score::Outcome;
use lab::simulation::{Front, run};
use lab::workload::{Caller, FLOOD, Kind, QUIET, Resource, Stream, Workload};

const COST: f64 = 0.01;
const POOL: (Kind, usize) = (Kind::Pool, 4);
const CPU: (Kind, usize) = (Kind::Runtime, 1);

/// A caller, its load, and how many times the usual its requests cost.
type Flood = (Caller, f64, f64);

const MANY: &[Flood] = &[(Caller::Tenant(10), 10.0, 1.0)];
const DEAR: &[Flood] = &[(Caller::Tenant(10), 10.0, 5.0)];
const FRESH: &[Flood] = &[(Caller::Fresh, 10.0, 1.0)];
const SEVERAL: &[Flood] =
    &[(Caller::Tenant(10), 1.0, 1.0), (Caller::Tenant(11), 3.0, 2.0), (Caller::Tenant(12), 6.0, 4.0)];
const ALL: &[&[Flood]] = &[MANY, DEAR, FRESH, SEVERAL];

fn flooded((kind, slots): (Kind, usize), quiet: usize, floods: &[Flood]) -> Workload {
    let stream = |(caller, load, dearness): Flood| {
        Stream::new(load * slots as f64 / (dearness * COST), dearness * COST).caller(caller)
    };
    let quiet = (0..quiet).map(|tenant| stream((Caller::Tenant(tenant), 0.1, 1.0)).label(QUIET));
    let floods = floods.iter().map(|&flood| stream(flood).label(FLOOD).from(3.0));
    Workload::new([Resource::new(kind, slots)], quiet.chain(floods), 3.0..11.0).timeout(1.0)
}

fn quiet_served(outcome: &Outcome) -> f64 {
    outcome.served_of(QUIET).unwrap()
}

#[track_caller]
fn assert_meets_the_marks(resource: (Kind, usize), front: fn(&Workload) -> Front, floods: &[&[Flood]]) {
    for floods in floods {
        let workload = flooded(resource, 4, floods);
        let outcome = run(&workload, front(&workload));
        let (served, goodput) = (quiet_served(&outcome), outcome.goodput());
        let fairness = outcome.scored_class(FLOOD).fairness();
        let is_even = floods.len() == 1 || fairness.unwrap() >= 0.95;
        assert!(served >= 0.995 && goodput >= 0.92 && is_even, "{floods:?}: {served} {goodput} {fairness:?}");
    }
}

#[test]
fn without_fair_shares_a_flood_takes_the_quiet_tenants_with_it() {
    for resource in [POOL, CPU] {
        let outcome = run(&flooded(resource, 4, SEVERAL), Front::shed());
        let (served, fairness) = (quiet_served(&outcome), outcome.scored_class(FLOOD).fairness().unwrap());
        assert!(served < 0.5 && fairness < 0.85, "{resource:?}: {served} {fairness}");
    }
}

#[test]
fn the_runtime_is_shared_fairly() {
    assert_meets_the_marks(CPU, |_| Front::fair(), ALL);
}

#[test]
fn a_pool_is_shared_fairly_at_the_door() {
    assert_meets_the_marks(POOL, |_| Front::fair(), &[MANY, FRESH]);
}

#[test]
fn a_pool_is_shared_fairly_at_the_door_with_a_dear_flood() {
    assert_meets_the_marks(POOL, |_| Front::fair(), &[DEAR]);
}

#[test]
fn a_pool_is_shared_fairly_at_the_door_among_several_floods() {
    let outcome = run(&flooded(POOL, 4, SEVERAL), Front::fair());
    let fairness = outcome.scored_class(FLOOD).fairness().unwrap();
    // A few quiet requests time out in the pool's own queue, before the limit has begun.
    let (served, goodput) = (quiet_served(&outcome), outcome.goodput());
    assert!(served > 0.97 && goodput >= 0.92 && fairness >= 0.95, "{served} {goodput} {fairness}");
}

#[test]
fn a_pool_is_shared_fairly_by_a_fixed_limit() {
    assert_meets_the_marks(POOL, Front::fixed, ALL);
}

#[test]
fn a_pool_is_shared_fairly_at_its_bottleneck() {
    assert_meets_the_marks(POOL, Front::named, ALL);
}

#[test]
fn a_lone_tenant_has_the_whole_capacity() {
    let (on_pool, on_cpu) = (flooded(POOL, 0, MANY), flooded(CPU, 0, MANY));
    let runs =
        [(&on_cpu, Front::fair()), (&on_pool, Front::fixed(&on_pool)), (&on_pool, Front::named(&on_pool))];
    for (workload, front) in runs {
        let goodput = run(workload, front.clone()).goodput();
        assert!(goodput > 0.95, "{front:?}: {goodput}");
    }
}
