#!/bin/sh
# runner-init refuses this value, and says what to use instead.
RUNNER_INIT_DOCKER=rootless exec /usr/local/bin/runner-init "$@"
