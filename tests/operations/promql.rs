//! The manual's query for autoscaling, as Prometheus evaluates it.

use crate::support::{manual, promtool};
use serde_json::json;

const ADMITTED: &str = "tower_shed_admitted_total";
const FULL: &str = r#"tower_shed_refused_total{reason="concurrency_limit"}"#;
const DRAINING: &str = r#"tower_shed_refused_total{reason="draining"}"#;

/// Only these counters exist, and each grows by so many a second.
#[track_caller]
fn assert_gives(expected: f64, counters: &[(&str, u32)]) {
    let series =
        counters.iter().map(|(name, rate)| json!({ "series": name, "values": format!("0+{rate}x120") }));
    let query = json!({
        // promtool compares exactly.
        "expr": format!("round(({}), 0.01)", manual("```promql\n", "```")),
        "eval_time": "2m",
        "exp_samples": [{ "labels": "{}", "value": expected }],
    });
    let test =
        json!({ "interval": "1s", "input_series": series.collect::<Vec<_>>(), "promql_expr_test": [query] });
    let file = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&file, &json!({ "tests": [test] })).unwrap();
    promtool("test", file.path());
}

#[test]
#[ignore = "needs promtool"]
fn it_is_0_before_the_first_refusal() {
    assert_gives(0.0, &[(ADMITTED, 100)]);
    assert_gives(0.0, &[(ADMITTED, 0), (FULL, 0)]);
    assert_gives(0.0, &[]);
}

#[test]
#[ignore = "needs promtool"]
fn it_is_refusals_for_want_of_capacity_per_admitted_request() {
    assert_gives(0.25, &[(ADMITTED, 100), (FULL, 25), (DRAINING, 50)]);
}

#[test]
#[ignore = "needs promtool"]
fn it_is_finite_when_nothing_is_admitted() {
    assert_gives(25.0, &[(ADMITTED, 0), (FULL, 25)]);
    assert_gives(25.0, &[(FULL, 25)]);
}
