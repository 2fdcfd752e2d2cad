# Values for ARC's gha-runner-scale-set chart, with an image built from images/Dockerfile.
githubConfigUrl: https://github.com/acme/app
githubConfigSecret: github

template:
  spec:
    terminationGracePeriodSeconds: 3600
    containers:
      - name: runner
        # The one line that has to change. The rest lets a job finish when its node is drained.
        image: registry.example.com/runner-init:1
        command: [/home/runner/run.sh]
        env:
          - name: RUNNER_INIT_GRACE_PERIOD
            value: 3600s
          # At a memory limit, fail the step with a reason instead of losing the whole runner.
          - name: RUNNER_INIT_MEMORY_GUARD
            value: kill
        # The kernel drops a SIGTERM that reaches a container in its first moments.
        lifecycle:
          preStop:
            exec: { command: [runner-init, stop] }
        readinessProbe:
          httpGet: { path: /readyz, port: 9477 }
          periodSeconds: 5
          timeoutSeconds: 5
