//! The recorder of metrics is global, so this has a process of its own.

use crate::*;

#[test]
fn metrics_agree_with_the_snapshot() {
    alone("telemetry::metrics_agree_with_the_snapshot", || {
        let prometheus = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder().unwrap();
        paused().block_on(async {
            let layer = seeded().retries(1);
            let client = Fake::full().behind(&layer);
            throttled_of(500, &client, |_| get("/")).await;
            let app = App::new(DeadlineLayer::new().default_budget(ms(1)));
            app.ask(get("/"));
            sleep(ms(2)).await;
            let mut late = get("/");
            late.extensions_mut().insert(app.backend.saw::<Deadline>().unwrap());
            assert_eq!(outcome(&ask(&client, late).await), "deadline_exceeded");

            let ClientSnapshot { throttled, retried, expired, .. } = layer.snapshot();
            assert!(throttled > 0 && retried > 0 && expired == 1);
            let expected = [
                format!(r#"refused_total{{reason="throttled"}} {throttled}"#),
                r#"refused_total{reason="deadline_exceeded"} 1"#.into(),
                format!("retried_total {retried}"),
            ];
            for line in expected.map(|line| format!("\ntower_shed_client_{line}\n")) {
                until(&line, || prometheus.render().contains(&line)).await;
            }
        });
    });
}
