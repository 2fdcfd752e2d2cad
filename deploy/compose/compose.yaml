# RUNNER_URL=https://github.com/acme/app GITHUB_PAT=... docker compose up --build --wait
name: runner-init

services:
  runner:
    build:
      context: ../..
      dockerfile: images/Dockerfile
    restart: unless-stopped
    stop_grace_period: 3600s
    environment:
      RUNNER_URL: ${RUNNER_URL:?set it to the repository, organization or enterprise}
      # Not a Compose secret: jobs could read that file, while runner-init hides its environment.
      GITHUB_PAT: ${GITHUB_PAT:?set it to a personal access token}
      RUNNER_LABELS: compose
      RUNNER_INIT_GRACE_PERIOD: 3600s
