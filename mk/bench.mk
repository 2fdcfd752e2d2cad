.PHONY: bench

bench: build ## Measure the release build against its targets (FIGURES='start|exit' picks some)
	RUNNER_INIT_TEST_BINARY=$(CURDIR)/bin/runner-init go test ./e2e/bench -run '^$$' -bench 'Figure/^($(or $(FIGURES),.*))$$' -benchtime 1x -timeout 30m
