.PHONY: demo

demo: build ## Watch the binary serve a job against a simulated GitHub
	@CGO_ENABLED=0 go run -trimpath ./e2e/demo bin/runner-init
