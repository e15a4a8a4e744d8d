# `promtool test rules alerts.test.yml`. Each case lists every alert that fires at any time in its twenty minutes.
rule_files: [alerts.yml]
tests:
  - name: healthy, before any counter of trouble exists
    interval: 1m
    input_series:
      - { series: 'tower_shed_admitted_total{layer="a"}', values: 0+6000x20 }
      - { series: 'tower_shed_route_stuck_seconds{layer="a"}', values: 0+0x20 }
      - { series: 'tower_shed_route_stuck_seconds{layer="b"}', values: NaN NaN NaN NaN NaN }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="1"}', values: 0+600x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="2.5"}', values: 0+600x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="+Inf"}', values: 0+600x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="b", le="1"}', values: 0+0x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="b", le="2.5"}', values: 0+0x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="b", le="+Inf"}', values: 0+0x20 }
    promql_expr_test:
      - expr: &fired group by (alertname, layer) (count_over_time(ALERTS{alertstate="firing"}[20m]))
        eval_time: 20m
        exp_samples: []

  - name: trouble that passes in two minutes
    interval: 1m
    input_series:
      - { series: 'tower_shed_admitted_total{layer="a"}', values: 0+6000x20 }
      - { series: 'tower_shed_refused_total{layer="a", tier="critical", reason="queue_full"}', values: 0+0x4 6000+6000x1 12000+0x13 }
      - { series: 'tower_shed_route_stuck_seconds{layer="a"}', values: 0 20 80 0+0x17 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="1"}', values: 0+0x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="2.5"}', values: 0+0x4 6000+6000x1 12000+0x13 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="+Inf"}', values: 0+0x4 6000+6000x1 12000+0x13 }
      - { series: 'tower_shed_connections_refused_total{layer="a"}', values: 0+0x4 6000+6000x1 12000+0x13 }
      - { series: 'tower_shed_accept_errors_total{layer="a"}', values: 0+0x4 6000+6000x1 12000+0x13 }
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples: []

  - name: too little to matter
    interval: 1m
    input_series:
      - { series: 'tower_shed_admitted_total{layer="a"}', values: 0+6000x20 }
      - { series: 'tower_shed_refused_total{layer="a", reason="queue_full"}', values: 0+120x20 }
      - { series: 'tower_shed_refused_total{layer="idle", reason="queue_full"}', values: 0+1x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="1"}', values: 0+0x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="2.5"}', values: 0+6x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="+Inf"}', values: 0+6x20 }
      - { series: 'tower_shed_connections_refused_total{layer="a"}', values: 0+6x20 }
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples: []

  - name: refusals that are not for want of capacity
    interval: 1m
    input_series:
      - { series: 'tower_shed_refused_total{layer="a", tier="critical", reason="draining"}', values: 0+600x20 }
      - { series: 'tower_shed_refused_total{layer="a", tier="critical", reason="slow_start"}', values: 0+600x20 }
      - { series: 'tower_shed_refused_total{layer="a", tier="critical", reason="deadline_exceeded"}', values: 0+600x20 }
      - { series: 'tower_shed_refused_total{layer="a", tier="critical", reason="too_large"}', values: 0+600x20 }
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples: []

  - name: shedding by a layer, by a bottleneck, and of everything
    interval: 1m
    input_series:
      - { series: 'tower_shed_admitted_total{layer="a"}', values: 0+6000x20 }
      - { series: 'tower_shed_refused_total{layer="a", reason="queue_full"}', values: 0+600x20 }
      - { series: 'tower_shed_admitted_total{layer="b"}', values: 0+6000x20 }
      - { series: 'tower_shed_overloaded_total{layer="b"}', values: 0+600x20 }
      - { series: 'tower_shed_refused_total{layer="c", reason="queue_full"}', values: 0+600x20 }
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="TowerShedShedding", layer="a"}', value: 1 }
          - { labels: '{alertname="TowerShedShedding", layer="b"}', value: 1 }
          - { labels: '{alertname="TowerShedShedding", layer="c"}', value: 1 }

  - name: a few critical requests refused
    interval: 1m
    input_series:
      - { series: 'tower_shed_refused_total{layer="a", tier="critical", reason="queue_full"}', values: 0+1x20 }
      - { series: 'tower_shed_overloaded_total{layer="b", tier="critical"}', values: 0+1x20 }
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="TowerShedCriticalRefused", layer="a"}', value: 1 }
          - { labels: '{alertname="TowerShedCriticalRefused", layer="b"}', value: 1 }

  - name: a route stuck on one replica, and unknown on another
    interval: 1m
    input_series:
      - { series: 'tower_shed_route_stuck_seconds{layer="a", instance="1"}', values: 0+60x20 }
      - { series: 'tower_shed_route_stuck_seconds{layer="a", instance="2"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN }
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="TowerShedRouteStuck", layer="a"}', value: 1 }

  - name: long waits
    interval: 1m
    input_series:
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="1"}', values: 0+300x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="2.5"}', values: 0+600x20 }
      - { series: 'tower_shed_wait_seconds_bucket{layer="a", le="+Inf"}', values: 0+600x20 }
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="TowerShedLongWaits", layer="a"}', value: 1 }

  - name: connections refused
    interval: 1m
    input_series:
      - { series: 'tower_shed_connections_refused_total{layer="a"}', values: 0+600x20 }
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="TowerShedConnectionsRefused", layer="a"}', value: 1 }

  - name: out of descriptors
    interval: 1m
    input_series:
      - { series: 'tower_shed_accept_errors_total{layer="a"}', values: 0+1x20 }
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="TowerShedOutOfDescriptors", layer="a"}', value: 1 }
