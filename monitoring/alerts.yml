# Alerts for tower-shed. A burst is what the layers are for, so each needs its cause to last.
#
# A counter does not exist before its first event, so counters are joined with `or`, never with `+`.
# The reasons that are left out do not mean that capacity is short.
groups:
  - name: tower-shed
    rules:
      - alert: TowerShedShedding
        expr: |
          sum by (job, layer) (
            rate(tower_shed_refused_total{reason!~"draining|slow_start|deadline_exceeded|too_large"}[2m])
            or rate(tower_shed_overloaded_total[2m])
          ) > clamp_min(
            0.05 * sum by (job, layer) (rate(tower_shed_admitted_total[2m]) or rate(tower_shed_refused_total[2m])),
            0.1
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} ({{ $labels.layer }}) turns away more than 5% of its requests"
          description: Look at refusals by reason and slot time by route. The status page says what is saturated, and by whom.

      - alert: TowerShedCriticalRefused
        expr: |
          sum by (job, layer) (
            rate(tower_shed_refused_total{tier="critical", reason!~"draining|slow_start|deadline_exceeded|too_large"}[2m])
            or rate(tower_shed_overloaded_total{tier="critical"}[2m])
          ) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }} ({{ $labels.layer }}) refuses critical requests"
          description: Shedding the lower tiers is not enough. Look for a stuck route or bottleneck, or for too much traffic that is marked critical.

      - alert: TowerShedRouteStuck
        expr: max by (job, layer, route) (tower_shed_route_stuck_seconds) > 30
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }} ({{ $labels.layer }}) gives no answer in good time on {{ $labels.route }}"
          description: Look for a lock, a slow query or a dependency that hangs. The status page tells the cause from the routes that wait behind it.

      - alert: TowerShedLongWaits
        expr: |
          histogram_quantile(0.9, sum by (job, layer, le) (rate(tower_shed_wait_seconds_bucket[2m]))) > 1
          and sum by (job, layer) (rate(tower_shed_wait_seconds_bucket{le="+Inf"}[2m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} ({{ $labels.layer }}) has a standing queue: a tenth of its waits are over a second"
          description: Look at slot time by route for what takes the capacity. If callers give up sooner than this, set max_wait.

      - alert: TowerShedConnectionsRefused
        expr: sum by (job, layer) (rate(tower_shed_connections_refused_total[2m])) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} ({{ $labels.layer }}) closes new connections before their handshake"
          description: Look for a flood, or for clients that do not reuse connections. The status page names the peers.

      - alert: TowerShedOutOfDescriptors
        expr: sum by (job, instance, layer) (rate(tower_shed_accept_errors_total[2m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.instance }} cannot accept connections"
          description: It is out of descriptors or memory. If open connections are under their cap, look for leaked files or outgoing sockets.
