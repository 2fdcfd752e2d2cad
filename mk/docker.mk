.PHONY: e2e-docker

e2e-docker: ## Test the images and Docker in the container under a throwaway Docker engine (needs root)
	e2e/docker/run
