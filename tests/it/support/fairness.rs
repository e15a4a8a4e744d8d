//! What every queue owes to callers that it tells apart.

use super::*;

/// A [`job`] from a tenant.
pub fn from(tenant: impl ToString, millis: u64) -> Request<Body> {
    job(millis).with("tenant", tenant.to_string())
}

/// Shares by tenant. A name that is a number is also the tenant's weight.
pub fn by_tenant<G: Gate>(layer: GateLayer<G>) -> GateLayer<G> {
    let weight = |head: &Head<'_>| head.headers.get("tenant")?.to_str().ok()?.parse().ok();
    layer.fair_by_header("tenant").fair_weight(move |head| weight(head).unwrap_or(1.0))
}

/// Gives an app that can serve 200 jobs of `millis` a second some calm traffic from each flow, and then
/// the flows themselves. Ten seconds are tallied, in which it can serve 2,000.
pub async fn contend<const N: usize>(app: App, flows: [Flow<'_>; N]) -> [Tally; N] {
    play(&app, flows.map(|(rate, request)| (rate.min(40) / 4 + 1, request)), 0..10).await;
    play(&app, flows, 8..18).await
}

/// The tests for an app that is [`by_tenant`], and can serve 200 jobs of `$millis` a second.
macro_rules! shares_are_fair {
    ($name:ident, $millis:expr, $app:expr) => {
        mod $name {
            use super::*;

            const MILLIS: u64 = $millis;

            #[tokio::test(start_paused = true)]
            async fn a_quiet_tenant_is_served_and_what_it_leaves_goes_to_the_flood() {
                let [quiet, flood] =
                    contend($app, [(40, &|_| from("a", MILLIS)), (600, &|_| from("b", MILLIS))]).await;
                assert!(quiet.share() >= 0.99 && quiet.served + flood.served >= 1840, "{quiet:?} {flood:?}");
            }

            #[tokio::test(start_paused = true)]
            async fn a_fresh_key_for_each_request_gains_nothing() {
                let fresh = |number| from(format!("key-{number}"), MILLIS);
                let [quiet, known, fresh] = contend(
                    $app,
                    [(20, &|_| from("a", MILLIS)), (300, &|_| from("b", MILLIS)), (300, &fresh)],
                )
                .await;
                assert!(quiet.share() >= 0.99, "{quiet:?}");
                assert_ratio(fresh.served, known.served, 1.0);
            }

            #[tokio::test(start_paused = true)]
            async fn it_is_measured_time_that_is_shared() {
                let [cheap, dear] =
                    contend($app, [(300, &|_| from("a", MILLIS)), (75, &|_| from("b", 4 * MILLIS))]).await;
                let [a, b] = [cheap.served, 4 * dear.served].map(|time| time as f64);
                let jains_index = (a + b).powi(2) / (2.0 * (a * a + b * b));
                assert!(jains_index >= 0.95, "{cheap:?} {dear:?}");
            }

            #[tokio::test(start_paused = true)]
            async fn shares_follow_weights() {
                let [heavy, light] =
                    contend($app, [(300, &|_| from(3, MILLIS)), (300, &|_| from(1, MILLIS))]).await;
                assert_ratio(heavy.served, light.served, 3.0);
            }
        }
    };
}
pub(crate) use shares_are_fair;

/// To within a fifth.
#[track_caller]
pub fn assert_ratio(one: usize, other: usize, expected: f64) {
    let error = one as f64 / other as f64 / expected;
    assert!((0.8..=1.25).contains(&error), "{one} against {other}, where the ratio should be {expected}");
}
