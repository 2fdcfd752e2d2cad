rule_files: [alerts.yaml]

tests:
  - name: a crash loop alerts although its metrics come and go, but a healthy or draining runner does not
    interval: 1m
    input_series:
      - { series: 'up{job="runner-init", instance="looping"}', values: 1x4 0x4 1x4 0x4 }
      - { series: 'runner_init_ready{job="runner-init", instance="looping"}', values: 0x4 stale _x4 0x4 stale }
      - { series: 'up{job="runner-init", instance="healthy"}', values: 1x20 }
      - { series: 'runner_init_ready{job="runner-init", instance="healthy"}', values: 0 1x19 }
      - { series: 'up{job="runner-init", instance="draining"}', values: 1x20 }
      - { series: 'runner_init_ready{job="runner-init", instance="draining"}', values: 0x20 }
      - { series: 'runner_init_state{job="runner-init", instance="draining", state="draining"}', values: 1x20 }
    alert_rule_test:
      - { eval_time: 14m, alertname: RunnerNotListening }
      - { eval_time: 16m, alertname: NoRunnerListening }
      - eval_time: 16m
        alertname: RunnerNotListening
        exp_alerts:
          - exp_labels: { severity: warning, job: runner-init, instance: looping }
            exp_annotations:
              summary: Runner looping has not been listening for 15 minutes
              description: Run "runner-init status" in it, or read the termination message of its last exit.

  - name: an outage is critical for the namespace that has it, until one runner is back
    interval: 1m
    input_series:
      - { series: 'up{job="runner-init", namespace="down", instance="a"}', values: 1x20 }
      - { series: 'runner_init_ready{job="runner-init", namespace="down", instance="a"}', values: 0x12 1x7 }
      - { series: 'up{job="runner-init", namespace="down", instance="b"}', values: 0x20 }
      - { series: 'up{job="runner-init", namespace="fine", instance="c"}', values: 1x20 }
      - { series: 'runner_init_ready{job="runner-init", namespace="fine", instance="c"}', values: 1x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: NoRunnerListening }
      - eval_time: 11m
        alertname: NoRunnerListening
        exp_alerts:
          - exp_labels: { severity: critical, job: runner-init, namespace: down }
            exp_annotations:
              summary: None of 2 runners has been listening for 10 minutes
              description: Jobs are queueing. Check the credentials, the network and GitHub's status.
      - { eval_time: 14m, alertname: NoRunnerListening }

  - name: repeated restarts alert, and a single one does not
    interval: 1m
    input_series:
      - { series: 'runner_init_restarts_total{instance="often", cause="crash"}', values: 0+1x30 }
      - { series: 'runner_init_restarts_total{instance="once", cause="crash"}', values: 0x10 1x20 }
    alert_rule_test:
      - eval_time: 30m
        alertname: RunnerKeepsRestarting
        exp_alerts:
          - exp_labels: { severity: warning, instance: often, cause: crash }
            exp_annotations:
              summary: Runner often keeps restarting its listener (crash)
              description: Its log gives the listener's last error before each restart.

  - name: a rate limit met before the first scrape alerts until the runner has registered, and other retries do not
    interval: 1m
    input_series:
      - { series: 'runner_init_registration_attempts_total{instance="a", outcome="rate_limited"}', values: 1x10 }
      - { series: 'runner_init_state{instance="a", state="registering"}', values: 1x4 0x5 }
      - { series: 'runner_init_registration_attempts_total{instance="b", outcome="rate_limited"}', values: 0x10 }
      - { series: 'runner_init_registration_attempts_total{instance="b", outcome="retry"}', values: 0+1x10 }
      - { series: 'runner_init_state{instance="b", state="registering"}', values: 1x10 }
    alert_rule_test:
      - eval_time: 3m
        alertname: RunnerRegistrationRateLimited
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: GitHub's rate limit is holding up 1 of the runners
              description: They wait until the limit resets. Give the fleet a GitHub App of its own.
      - { eval_time: 6m, alertname: RunnerRegistrationRateLimited }

  - name: dropped output alerts
    interval: 1m
    input_series:
      - { series: 'runner_init_output_dropped_bytes_total{instance="a"}', values: 0x5 4096x5 }
    alert_rule_test:
      - { eval_time: 5m, alertname: RunnerOutputDropped }
      - eval_time: 10m
        alertname: RunnerOutputDropped
        exp_alerts:
          - exp_labels: { severity: info, instance: a }
            exp_annotations:
              summary: Runner a is dropping log output
              description: Nothing is reading the container's output. Check the log driver and the node's disk.
