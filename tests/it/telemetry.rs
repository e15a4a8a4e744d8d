//! Logs and metrics. Their collectors are global, so each test has a process of its own.

use crate::support::*;

#[cfg(feature = "tracing")]
#[test]
fn a_spell_of_shedding_is_logged_at_its_start_and_its_end() {
    let log = alone("telemetry::a_spell_of_shedding_is_logged_at_its_start_and_its_end", || {
        tracing_subscriber::fmt().without_time().with_ansi(false).with_writer(std::io::stderr).init();
        paused().block_on(async {
            let app = App::new(closed().name("jobs"));
            for _ in 0..2 {
                // Neither refusals nor admissions within a spell are logged.
                for _ in 0..3 {
                    assert_eq!([Important, Critical].map(|tier| app.served_of_1000(tier)), [0, 1000]);
                    sleep(secs(2)).await;
                }
                sleep(secs(4)).await;
                app.ask(get("/").tier(Critical));
            }
        });
    });
    let Some(log) = log else { return };
    let lines: Vec<_> = log.lines().map(|line| line.split(" seconds=").next().unwrap().trim()).collect();
    let spell = [
        r#"WARN tower_shed: shedding started layer="jobs" reason="queue_depth" route="other" observe_only=false why="The gauge `queue_depth` is at 100% of its capacity. Refusing: other 1.0/s (queue_depth).""#,
        r#"INFO tower_shed: shedding stopped layer="jobs" refused=3000"#,
    ];
    assert_eq!(lines, spell.repeat(2));
}

/// The same tests for the exporter of each version of `metrics`.
#[cfg(feature = "metrics")]
macro_rules! with_exporter {
    ($version:ident, $metrics:ident, $exporter:ident, $util:ident) => {
        mod $version {
            use super::*;
            use $exporter::PrometheusBuilder;

            /// Gives a test the function that scrapes the global recorder.
            fn run(test: &str, idle_timeout: Option<Duration>, body: impl AsyncFnOnce(Scrape<'_>)) {
                alone(&format!("telemetry::{}::{test}", stringify!($version)), || {
                    let builder =
                        PrometheusBuilder::new().idle_timeout($util::MetricKindMask::ALL, idle_timeout);
                    let prometheus = builder.install_recorder().unwrap();
                    paused().block_on(body(&|| prometheus.render()));
                });
            }

            #[test]
            fn every_metric_reaches_the_recorder() {
                run("every_metric_reaches_the_recorder", None, reports_everything);
            }

            #[test]
            fn an_idle_timeout_loses_no_admission() {
                run("an_idle_timeout_loses_no_admission", Some(secs(3)), async |scrape| {
                    let app = App::new(ShedLayer::new());
                    app.ask(get("/"));
                    $metrics::counter!("bystander").increment(1);
                    until("the timeout has passed", || !scrape().contains("bystander")).await;
                    app.ask(get("/"));
                    assert_eq!(admitted(&scrape()), Some(2));
                });
            }

            #[test]
            fn an_evicted_counter_comes_back() {
                run("an_evicted_counter_comes_back", Some(ms(10)), async |scrape| {
                    let app = App::new(ShedLayer::new());
                    app.ask(get("/"));
                    until("it is evicted", || admitted(&scrape()).is_none()).await;
                    until("it counts again", || app.ask(get("/")) == "200" && admitted(&scrape()) > Some(1))
                        .await;
                });
            }

            #[test]
            fn a_threads_own_recorder_keeps_its_counter() {
                run("a_threads_own_recorder_keeps_its_counter", None, async |scrape| {
                    let (own, app) = (PrometheusBuilder::new().build_recorder(), App::new(ShedLayer::new()));
                    $metrics::with_local_recorder(&own, || app.ask(get("/")));
                    // Each layer's gauges show that the publisher has been round again.
                    for name in ["first", "second"] {
                        let later = App::new(ShedLayer::new().name(name));
                        later.ask(get("/"));
                        until(name, || scrape().contains(&format!("in_flight{{layer=\"{name}\"}}"))).await;
                    }
                    app.ask(get("/"));
                    assert_eq!(admitted(&own.handle().render()), Some(2));
                });
            }
        }
    };
}

#[cfg(feature = "metrics")]
with_exporter!(v0_24, metrics_0_24, metrics_exporter_prometheus_0_18, metrics_util_0_20);
#[cfg(feature = "metrics")]
with_exporter!(v0_25, metrics, metrics_exporter_prometheus, metrics_util);

#[cfg(feature = "metrics")]
type Scrape<'a> = &'a dyn Fn() -> String;

#[cfg(feature = "metrics")]
fn admitted(page: &str) -> Option<u64> {
    let line = page.lines().find(|line| line.starts_with("tower_shed_admitted_total"))?;
    line.rsplit(' ').next()?.parse().ok()
}

#[cfg(feature = "metrics")]
async fn reports_everything(scrape: Scrape<'_>) {
    let pressure = gauge_at(75.0).max_age(Duration::MAX);
    let layer = ShedLayer::new()
        .name("api")
        .priority(PriorityLayer::new().pressure(pressure.clone()))
        .deadline(DeadlineLayer::new())
        .concurrency(ConcurrencyLayer::new(1));
    let app = App::new(&layer);
    assert_eq!(app.ask(get("/")), "200");
    let mut late = app.send(get("/hold").with("grpc-timeout", "1m"));
    sleep(ms(2)).await;
    assert_eq!(late.outcome(), "504");
    let _held = app.send(get("/hold"));
    assert_eq!(app.ask(get("/junk").tier(Optional)), "concurrency_limit");
    layer.handle().set_observe_only(true);
    assert_eq!(app.ask(get("/").tier(Critical)), "200");

    let expected = [
        r#"admitted_total{layer="api",route="other",tier="important"} 3"#,
        r#"degraded_total{layer="api",route="other",tier="important"} 1"#,
        r#"refused_total{layer="api",route="other",tier="optional",reason="concurrency_limit"} 1"#,
        r#"would_refuse_total{layer="api",route="other",tier="critical",reason="concurrency_limit"} 1"#,
        r#"cancelled_total{layer="api"} 1"#,
        r#"limit{layer="api"} 1"#,
        r#"in_flight{layer="api"} 1"#,
        r#"gauge_ratio{layer="api",gauge="low_priority"} 0.75"#,
    ];
    for line in expected.map(|line| format!("tower_shed_{line}\n")) {
        until(&line, || scrape().contains(&line)).await;
    }
    for name in ["admitted_total Requests passed", "limit The fixed limit"] {
        assert!(scrape().contains(&format!("# HELP tower_shed_{name}")), "{name}");
    }
    pressure.set(f64::NAN);
    until("it is unknown", || scrape().contains(r#"gauge="low_priority"} NaN"#)).await;
}
