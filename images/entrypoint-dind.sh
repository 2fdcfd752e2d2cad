#!/bin/sh
RUNNER_INIT_DOCKER=true exec /usr/local/bin/runner-init "$@"
