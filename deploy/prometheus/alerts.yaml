# Alert rules for runners scraped as job="runner-init", as the chart's PodMonitor does.
# They suit pods that live long. ARC's pods do not: use the rules of the runner-fleet chart for those.
# With the Prometheus Operator, this file is the spec of a PrometheusRule.
groups:
  - name: runner-init
    rules:
      # Built on "up", so that the clock keeps running while a failing container restarts.
      - alert: RunnerNotListening
        expr: |
          up{job="runner-init"}
            unless on (job, instance) runner_init_ready == 1
            unless on (job, instance) runner_init_state{state="draining"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Runner {{ $labels.instance }} has not been listening for 15 minutes
          description: Run "runner-init status" in it, or read the termination message of its last exit.

      - alert: NoRunnerListening
        expr: |
          count by (job, namespace) (up{job="runner-init"})
            unless on (job, namespace) runner_init_ready == 1
            unless on (job, namespace) runner_init_state{state="draining"} == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: None of {{ $value }} runners has been listening for 10 minutes
          description: Jobs are queueing. Check the credentials, the network and GitHub's status.

      - alert: RunnerKeepsRestarting
        expr: sum by (job, namespace, instance, cause) (increase(runner_init_restarts_total[30m])) > 5
        labels:
          severity: warning
        annotations:
          summary: Runner {{ $labels.instance }} keeps restarting its listener ({{ $labels.cause }})
          description: Its log gives the listener's last error before each restart.

      # Not increase(): a runner is refused before its first scrape, and then makes no call.
      - alert: RunnerRegistrationRateLimited
        expr: |
          count by (job, namespace) (
            runner_init_registration_attempts_total{outcome="rate_limited"} > 0
              and on (job, instance) runner_init_state{state="registering"} == 1
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: GitHub's rate limit is holding up {{ $value }} of the runners
          description: They wait until the limit resets. Give the fleet a GitHub App of its own.

      - alert: RunnerOutputDropped
        expr: increase(runner_init_output_dropped_bytes_total[15m]) > 0
        labels:
          severity: info
        annotations:
          summary: Runner {{ $labels.instance }} is dropping log output
          description: Nothing is reading the container's output. Check the log driver and the node's disk.
