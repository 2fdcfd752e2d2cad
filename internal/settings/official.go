package settings

import (
	"slices"
	"strings"
)

const (
	officialDeprecated = "ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE"
	officialDockerWait = "RUNNER_WAIT_FOR_DOCKER_IN_SECONDS"
	officialUpdateCAs  = "RUNNER_UPDATE_CA_CERTS"
	officialUserAgent  = "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT"
)

func official() Family {
	return Family{
		Title:   "The official image and ARC scale sets",
		Applies: "Always.",
		Variables: []Foreign{
			honoured("Waits this long for Docker before registering, then warns and goes on.", officialDockerWait),
			honoured("Runs update-ca-certificates or update-ca-trust first, through sudo unless root. A failure only warns.", officialUpdateCAs),
			honoured("version_deprecated exits 7, which makes ARC retire the scale set.", officialDeprecated),
			honoured("With ARC's value and a supplied JIT config, registration_lost exits 0 once the runner has listened, so that ARC replaces it at once.", officialUserAgent),
			honoured("Signals are always handled.", "RUNNER_MANUALLY_TRAP_SIG"),
		},
		applies: func(*environment) bool { return true },
		adapt:   adaptOfficial,
	}
}

func adaptOfficial(e *environment) {
	e.DockerWait = foreignValue(e, officialDockerWait, 0, parseSeconds)
	e.UpdateCAs = e.get(officialUpdateCAs) != ""
	// These are the values that the listener itself takes for true.
	if slices.Contains([]string{"1", "true", "$true"}, strings.ToLower(e.get(officialDeprecated))) {
		e.DeprecatedCode = new(7)
	}
	if strings.HasPrefix(e.get(officialUserAgent), "actions-runner-controller/") {
		e.LostCode = new(0)
	}
}
