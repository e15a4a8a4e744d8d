//! The queries of the dashboard and of the alerts, in a Prometheus that scrapes the overloaded example.

#[path = "../../examples/incident.rs"]
#[allow(dead_code, reason = "its `main` is not called")]
mod incident;

use crate::prometheus::Prometheus;
use crate::support::{manual, monitoring};
use serde_json::Value;
use std::time::Duration;

const LENGTH: Duration = Duration::from_secs(12);
const PREFIX: &str = "tower_shed_";
const VARIABLES: [(&str, &str); 4] =
    [("$job", Prometheus::JOB), ("$instance", ".*"), ("$layer", "shop"), ("$__rate_interval", "4s")];

fn dashboard() -> Value {
    serde_json::from_slice(&std::fs::read(monitoring("dashboard.json")).unwrap()).unwrap()
}

/// Every string under this key, at any depth, with the variables filled in. There must be some.
fn queries(value: &Value, key: &str) -> Vec<String> {
    fn find<'a>(value: &'a Value, key: &str) -> Vec<&'a str> {
        match value {
            Value::Object(fields) if fields.contains_key(key) => value[key].as_str().into_iter().collect(),
            Value::Object(fields) => fields.values().flat_map(|it| find(it, key)).collect(),
            Value::Array(items) => items.iter().flat_map(|it| find(it, key)).collect(),
            _ => Vec::new(),
        }
    }
    let fill = |query: &str| VARIABLES.iter().fold(query.to_owned(), |it, (from, to)| it.replace(from, to));
    let found: Vec<_> = find(value, key).into_iter().map(fill).collect();
    assert!(!found.is_empty(), "no `{key}`");
    found
}

fn assert_documented(query: &str) {
    let words = query.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let metrics: Vec<_> = words.filter(|word| word.starts_with(PREFIX)).collect();
    assert!(!metrics.is_empty(), "{query} names no metric");
    for metric in metrics {
        assert!(manual("## Metrics", "\n## ").contains(&format!("`{metric}`")), "{metric} is not documented");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs prometheus"]
async fn every_query_runs_and_the_dashboard_has_data() {
    let (server, _) = incident::open().await.unwrap();
    let prometheus = Prometheus::start(server, &monitoring("alerts.yml")).await;
    incident::trade(server, LENGTH).await.unwrap();

    for query in queries(&dashboard(), "expr") {
        assert_documented(&query);
        let values = prometheus.values(&query, LENGTH).await;
        assert!(values.iter().any(|value| value.is_finite()), "{query} has no data");
    }
    for variable in queries(&dashboard(), "definition") {
        assert_documented(&variable);
        let arguments = variable.strip_prefix("label_values(").and_then(|it| it.strip_suffix(')'));
        let (series, label) = arguments.and_then(|it| it.rsplit_once(", ")).expect(&variable);
        let values = prometheus.api(&format!("label/{label}/values"), &[("match[]", series)]).await;
        assert!(values[0].is_string(), "{variable} has no values");
    }
    for query in queries(&prometheus.api("rules", &[]).await, "query") {
        assert_documented(&query);
        prometheus.values(&query, LENGTH).await;
    }
}
