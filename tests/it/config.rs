//! Settings from files and the environment.

use crate::support::*;
use serde_json::json;

fn load(value: serde_json::Value) -> Result<Config, String> {
    serde_json::from_value(value).map_err(|error| error.to_string())
}

fn built(value: serde_json::Value) -> Result<ShedLayer, String> {
    ShedLayer::new().configure(&load(value)?).map_err(|error| error.to_string())
}

#[test]
fn a_file_and_the_environment_give_the_same() {
    let file =
        "max_wait = '1s 200ms'\nlimit = 5\nenabled = false\ndegrade_above = 1\ncritical_paths = ['/a', '/b']";
    let variables = [
        ("MAX_WAIT", "1200ms"),
        ("LIMIT", "5"),
        ("ENABLED", "false"),
        ("DEGRADE_ABOVE", "1"),
        ("CRITICAL_PATHS", "/a,/b"),
    ];
    let variables = variables.map(|(key, value)| (format!("SHED_{key}"), value.to_owned()));
    let config: Config = envy::prefixed("SHED_").from_iter(variables).unwrap();
    assert_eq!((config.max_wait, config.limit), (Some(ms(1200)), Some(5)));
    assert_eq!(toml::from_str::<Config>(file).unwrap(), config);
    assert_eq!(load(json!({ "max_wait": null })).unwrap(), Config::default());
}

#[test]
fn the_manuals_file_loads() {
    let (_, rest) = include_str!("../../docs/configuration.md").split_once("```toml\n").unwrap();
    let config = toml::from_str(rest.split_once("```").unwrap().0).unwrap();
    assert_eq!(ShedLayer::new().configure(&config).unwrap().handle().snapshot().limit, Some(500));
}

#[test]
fn every_mistake_is_an_error_that_names_its_key() {
    let mistakes = json!({
        "limt": [1],
        "limit": [0, -1, 1.5, "many"],
        "max_wait": ["0s", "200", 200, "soon", "-1s", "99999999999y 9y", "18446744073709551615s 1000000000ns"],
        "cpu_threshold": [0, 90],
        "gauge_thresholds": [{ "jobs": 2 }, { "unknown": 0.5 }],
        "critical_paths": [["checkout"], ["/users/{id}"], "/checkout"],
        "probe_paths": [[""]],
        "fair_by_header": ["x tenant"],
        "degrade_above": [0.5],
        "queue_length": [10],
        "queue_max_wait": ["1s"],
        "reserve_for_critical": [0.1],
    });
    for (key, values) in mistakes.as_object().unwrap() {
        for value in values.as_array().unwrap() {
            let error = built(json!({ key: value })).unwrap_err();
            assert!(error.contains(key), "{error}");
        }
    }
    assert!(
        serde_json::from_str::<Config>(r#"{"limit":1,"limit":2}"#).unwrap_err().to_string().contains("limit")
    );
    let mut by_hand = Config::default();
    by_hand.degrade_above = Some(f64::NAN);
    assert!(
        ShedLayer::new().configure(&by_hand).is_err() && ShedLayer::new().handle().apply(&by_hand).is_err()
    );
}

#[tokio::test(start_paused = true)]
async fn each_part_that_it_makes_works() {
    let config = json!({
        "limit": 2, "reserve_for_critical": 0.5, "queue_length": 1, "queue_max_wait": "50ms", "critical_paths": ["/pay"],
        "optional_paths": ["/ads"], "probe_paths": ["/status"], "default_budget": "1s", "trust_callers": true,
        "fair_by_header": "x-tenant", "unlimited_paths": ["/events"], "ceiling": 77,
    });
    let layer = built(config).unwrap();
    let (handle, app) = (layer.handle(), Work::Sleep.behind(layer));
    let at = |path: &str| {
        let mut request = job(5000);
        *request.uri_mut() = path.parse().unwrap();
        async { outcome(&app.request(request).await) }
    };
    let outcomes = tokio::join!(biased; at("/"), at("/pay"), at("/ads"), at("/"), at("/status"));
    assert_eq!(<[String; 5]>::from(outcomes), ["504", "504", "queue_full", "queue_timeout", "200"]);
    app.request(get("/").with("x-shed-tier", "critical")).await;
    assert_eq!((handle.snapshot().ceiling, handle.snapshot().tiers["critical"].admitted), (Some(77), 2));
}

#[test]
fn a_setting_that_would_do_nothing_is_an_error() {
    let mistakes =
        [("trust_callers", json!(false)), ("deadlines", json!(false)), ("degrade_above", json!(0.5))];
    for (key, value) in mistakes {
        let config = load(json!({ key: value, "critical_paths": ["/pay"] })).unwrap();
        assert!(ShedLayer::new().trust_callers().configure(&config).unwrap_err().to_string().contains(key));
    }
}

#[tokio::test(start_paused = true)]
async fn a_queue_keeps_what_is_not_mentioned() {
    for (config, waits) in [(json!({ "queue_length": 3 }), 50), (json!({ "queue_max_wait": "70ms" }), 70)] {
        let limit = ConcurrencyLayer::new(1).queue(Queue::new(1).max_wait(ms(50)));
        let layer = ShedLayer::new().concurrency(limit).configure(&load(config).unwrap()).unwrap();
        let (handle, app) = (layer.handle(), Work::Sleep.behind(layer));
        let _ = tokio::join!(biased; app.request(job(500)), app.request(job(1)));
        assert_eq!(handle.snapshot().waits.sum, ms(waits));
    }
}

#[cfg(feature = "sysinfo")]
#[test]
fn it_makes_a_gate_only_where_there_is_none() {
    let config = load(json!({ "cpu_threshold": 0.8, "memory_threshold": 0.9 })).unwrap();
    let layer = ShedLayer::new().cpu(CpuLayer::new().allowance(123.0)).configure(&config).unwrap();
    assert_eq!(layer.handle().snapshot().cpu_allowance, Some(123.0));
    assert!(layer.handle().set(Setting::GaugeThreshold("memory_pressure", 0.5)).is_ok());
    assert!(ShedLayer::new().configure(&config).unwrap().handle().set(Setting::CpuThreshold(0.5)).is_ok());
}

#[test]
fn a_running_layer_takes_all_of_it_or_nothing() {
    let handle = built(json!({ "limit": 10, "queue_length": 5 })).unwrap().handle();
    let state = || (handle.snapshot().limit, handle.snapshot().ceiling, handle.snapshot().observe_only);
    for (key, value) in
        [("queue_length", json!(6)), ("critical_paths", json!(["/a"])), ("degrade_above", json!(0.5))]
    {
        let config = load(json!({ "limit": 3, "ceiling": 4, "observe_only": true, key: value })).unwrap();
        assert!(handle.apply(&config).unwrap_err().to_string().contains(key));
        assert_eq!(state(), (Some(10), Some(100_000), false));
    }
    handle
        .apply(&load(json!({ "limit": 3, "ceiling": 4, "observe_only": true, "queue_length": 5 })).unwrap())
        .unwrap();
    assert_eq!(state(), (Some(3), Some(4), true));
}

#[tokio::test(start_paused = true)]
async fn the_longest_wait_changes_while_it_serves_and_not_in_the_layer_that_it_was_cloned_from() {
    let original = ShedLayer::new()
        .concurrency(ConcurrencyLayer::new(1).queue(Queue::new(1).max_wait(secs(9))).release_at_head());
    let copy = original.clone().configure(&Config::default()).unwrap();
    let (handle, apps) = (copy.handle(), [copy, original].map(|layer| Work::Sleep.behind(layer)));
    handle.apply(&load(json!({ "max_wait": "100ms" })).unwrap()).unwrap();
    for (app, expected) in apps.iter().zip(["queue_timeout", "200"]) {
        assert_eq!(outcome(&tokio::join!(biased; app.request(job(500)), app.request(job(1))).1), expected);
    }
}
