.PHONY: demo

demo: build ## Watch the binary serve a job against a simulated GitHub
	@go run ./e2e/demo bin/runner-init
