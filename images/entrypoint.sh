#!/bin/sh
exec /usr/local/bin/runner-init "$@"
