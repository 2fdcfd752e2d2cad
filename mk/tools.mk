# Each tool is pinned in a module of its own, so that importers inherit none of its dependencies.
tool = go tool -modfile=tools/$(1)/go.mod $(1)

# Name a ready binary of the pinned version to save compiling it, which takes minutes.
GOLANGCI_LINT ?= $(call tool,golangci-lint)

public_packages := ./supervisor ./registration ./health

.PHONY: lint lint-scripts

lint: ## Lint the Go code, and check that the public packages compile on macOS
	$(GOLANGCI_LINT) run ./...
	go vet -tags docker,k8s,release ./...
	GOOS=darwin go vet $(public_packages) ./cmd/runner-init

lint-scripts: ## Lint the shell scripts and the GitHub workflows (needs shellcheck)
	git grep -lzE '^#!.*[ /](ba)?sh$$' -- ':!*.go' ':!*.md' | xargs -0 shellcheck
	$(call tool,actionlint)
