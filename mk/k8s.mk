.PHONY: check-deploy e2e-k8s e2e-arc

check-deploy: ## Check the charts, the alert rules and the Compose file (needs helm, promtool, docker-compose)
	go test -tags k8s -count=1 ./deploy
	promtool check rules deploy/prometheus/alerts.yaml deploy/helm/runner-fleet/files/alerts.yaml
	promtool test rules deploy/prometheus/*_test.yaml
	RUNNER_URL=url GITHUB_PAT=pat docker-compose --file deploy/compose/compose.yaml config --quiet

e2e-k8s: ## Test the images and the chart on a throwaway Kubernetes node (needs root)
	e2e/k8s/run

e2e-arc: ## Compare runner-init with run.sh under the real ARC (needs root, ARC_IMAGE, ARC_CHARTS and RUNNER_DIST)
	e2e/k8s/run arc
