//! Metrics and logs. Their collectors are global, so each test has a process of its own.

use crate::support::*;

fn paused() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

#[cfg(feature = "metrics")]
#[test]
fn metrics_reach_the_recorder() {
    alone("telemetry::metrics_reach_the_recorder", || {
        let prometheus = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder().unwrap();
        paused().block_on(async {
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
                until(&line, || prometheus.render().contains(&line)).await;
            }
            pressure.set(f64::NAN);
            until("it is unknown", || prometheus.render().contains(r#"gauge="low_priority"} NaN"#)).await;
        });
    });
}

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
        r#"WARN tower_shed: shedding started layer="jobs" reason="queue_depth" route="other" observe_only=false"#,
        r#"INFO tower_shed: shedding stopped layer="jobs" refused=3000"#,
    ];
    assert_eq!(lines, spell.repeat(2));
}
