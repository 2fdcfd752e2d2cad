# Values for ARC's gha-runner-scale-set chart that add runner-init to the image you already run.
githubConfigUrl: https://github.com/acme/app
githubConfigSecret: github

template:
  spec:
    terminationGracePeriodSeconds: 3600
    initContainers:
      - name: install-runner-init
        image: registry.example.com/runner-init-binary:1
        args: [install, /opt/runner-init]
        securityContext:
          # Not the runner's uid, so that jobs can run the copy but not read it.
          runAsUser: 65532
        volumeMounts:
          - { name: runner-init, mountPath: /opt/runner-init }
    containers:
      - name: runner
        image: ghcr.io/actions/actions-runner:latest
        command: [/opt/runner-init/runner-init, run]
        env:
          - name: RUNNER_INIT_GRACE_PERIOD
            value: 3600s
          # At a memory limit, fail the step with a reason instead of losing the whole runner.
          - name: RUNNER_INIT_MEMORY_GUARD
            value: kill
        # The kernel drops a SIGTERM that reaches a container in its first moments.
        lifecycle:
          preStop:
            exec: { command: [/opt/runner-init/runner-init, stop] }
        readinessProbe:
          httpGet: { path: /readyz, port: 9477 }
          periodSeconds: 5
          timeoutSeconds: 5
        volumeMounts:
          - { name: runner-init, mountPath: /opt/runner-init, readOnly: true }
    volumes:
      - { name: runner-init, emptyDir: {} }
