package settings

import (
	"cmp"
	"crypto/rand"
	"os"
	"path"
	"strings"
	"syscall"
)

const (
	dockerSocket = "/var/run/docker.sock"

	myScope        = "RUNNER_SCOPE"
	myOrgScope     = "ORG_RUNNER"
	myRepo         = "REPO_URL"
	myOrg          = "ORG_NAME"
	myEnterprise   = "ENTERPRISE_NAME"
	myHost         = "GITHUB_HOST"
	myAPIHost      = "GITHUB_API_HOST"
	myAPIPath      = "GITHUB_API_PATH"
	myPAT          = "ACCESS_TOKEN"
	myAppID        = "APP_ID"
	myAppKey       = "APP_PRIVATE_KEY"
	myAppLogin     = "APP_LOGIN"
	myNamePrefix   = "RUNNER_NAME_PREFIX"
	myRandomSuffix = "RANDOM_RUNNER_SUFFIX"
	myLabels       = "LABELS"
	myWorkRoot     = "RUNNER_WORKDIR_ROOT"
	myKeep         = "DISABLE_AUTOMATIC_DEREGISTRATION"
	myFilesDir     = "CONFIGURED_ACTIONS_RUNNER_FILES_DIR"
	myUnset        = "UNSET_CONFIG_VARS"
	myAsRoot       = "RUN_AS_ROOT"
	myDebugOnly    = "DEBUG_ONLY"
)

func myoung34() Family {
	anyValueSets := func(setting Name, variable string) Foreign {
		return Foreign{Names: []string{variable}, Effect: "Any value, false too, sets " + string(setting) + ".", setting: setting, value: "true"}
	}
	return Family{
		Title:   "myoung34/github-runner",
		Applies: "When REPO_URL, RUNNER_SCOPE or ORG_RUNNER is set, and no JIT config is. Running as root is then allowed.",
		Variables: []Foreign{
			honoured("Together they make RUNNER_URL.", myScope, myOrgScope, myRepo, myOrg, myEnterprise),
			honoured("Together they make RUNNER_API_URL. The first is also the host of an organization or enterprise.", myHost, myAPIHost, myAPIPath),
			sameAs(PAT, myPAT),
			sameAs(AppID, myAppID),
			sameAs(AppKey, myAppKey),
			honoured("The account whose installation is looked up.", myAppLogin),
			honoured("Make the default name: github-runner and 13 random characters, unless set.", myNamePrefix, myRandomSuffix),
			{Names: []string{myLabels}, Effect: "As RUNNER_LABELS. Without either, the runner has the label default.", setting: Labels},
			anyValueSets(NoDefaultLabels, "NO_DEFAULT_LABELS"),
			anyValueSets(Ephemeral, "EPHEMERAL"),
			anyValueSets(DisableUpdate, "DISABLE_AUTO_UPDATE"),
			honoured("The default work folder is the runner's name below it, and it is /_work unless set.", myWorkRoot),
			{Names: []string{myKeep}, Effect: "Any value but false turns RUNNER_INIT_DEREGISTER off.", setting: Deregister, value: "false", asks: isNotFalse},
			honoured("Keeps the registration there, for the next container. Needs the variable above.", myFilesDir),
			honoured("true hides all of these settings from jobs. The credentials are always hidden.", myUnset),
			honoured("false sets RUNNER_INIT_USER=runner for root, and gives that user the folders and the group of the Docker socket. true gains no privilege.", myAsRoot),
			honoured("true logs the settings and stops.", myDebugOnly),
			ignored("The settings are always logged.", isTrue, "DEBUG_OUTPUT"),
			ignored("No Docker daemon is started here, so mount a socket or use a sidecar.", isTrue, "START_DOCKER_SERVICE"),
		},
		applies: isMyoung34,
		adapt: func(e *environment) {
			adaptMyoung34Target(e)
			adaptMyoung34Credentials(e)
			adaptMyoung34Runner(e)
			adaptMyoung34User(e)
		},
	}
}

// isMyoung34 does not go by ORG_NAME where something else names the target: it may be meant for jobs.
func isMyoung34(e *environment) bool {
	if e.has(JITConfig) {
		return false
	}
	return e.get(myRepo) != "" || e.get(myScope) != "" || isTrue(e.get(myOrgScope)) ||
		!e.has(URL) && cmp.Or(e.get(myOrg), e.get(myEnterprise)) != "" && cmp.Or(e.get(myPAT), e.get(myAppID), e.get(string(Token))) != ""
}

func bareHost(address string) string {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	return strings.TrimRight(address, "/")
}

func adaptMyoung34Target(e *environment) {
	host := strings.ToLower(cmp.Or(bareHost(e.get(myHost)), "github.com"))
	server := "https://" + host
	variable, prefix := myRepo, ""
	switch scope := strings.ToLower(e.get(myScope)); {
	case strings.HasPrefix(scope, "org") || isTrue(e.get(myOrgScope)):
		variable, prefix = myOrg, server+"/"
	case strings.HasPrefix(scope, "ent"):
		variable, prefix = myEnterprise, server+"/enterprises/"
	}
	if name := e.get(variable); name != "" {
		e.offer(URL, variable, prefix+name)
	} else if !e.has(URL) {
		e.fault(URL, variable, "is not set, though "+myScope+" (repo, org or enterprise; repo unless set) calls for it; set it, or "+string(URL))
	}

	apiHost, apiPath := bareHost(e.get(myAPIHost)), e.get(myAPIPath)
	if apiHost == "" && apiPath == "" && e.get(myHost) == "" {
		return
	}
	variable = myAPIHost
	if apiHost == "" {
		variable, apiHost = myHost, host
		if bare := strings.TrimPrefix(host, "www."); bare == "github.com" || strings.HasSuffix(bare, ".ghe.com") {
			apiHost = "api." + bare
		}
	}
	if apiPath == "" && apiHost != "api.github.com" && !strings.HasSuffix(apiHost, ".ghe.com") {
		apiPath = "/api/v3"
	}
	e.offer(APIURL, variable, "https://"+path.Join(apiHost, apiPath))
}

func adaptMyoung34Credentials(e *environment) {
	e.AppAccount = e.get(myAppLogin)
	e.Hidden = append(e.Hidden, myPAT, myAppID, myAppKey)
	if token := cmp.Or(e.Sources[PAT], e.Sources[Token]); e.Sources[AppID] == myAppID && token != "" {
		e.fault(AppID, myAppID, "and "+token+" are both set; keep one of them")
	}
	if !isTrue(e.get(myUnset)) {
		return
	}
	for _, row := range myoung34().Variables {
		e.Hidden = append(e.Hidden, row.Names...)
	}
	for _, name := range []Name{RunnerName, Labels, Group, WorkDir} {
		e.Hidden = append(e.Hidden, string(name))
	}
}

func adaptMyoung34Runner(e *environment) {
	e.BackupDir = e.get(myFilesDir)
	if e.BackupDir != "" && !e.has(Deregister) {
		e.fault(Deregister, myFilesDir, "would keep a registration that every stop removes; set "+myKeep+"=true")
	}
	e.DefaultName = myoung34Name(e)
	e.offer(Labels, myLabels, "default")
	if !e.has(WorkDir) {
		e.WorkRoot = cmp.Or(foreignValue(e, myWorkRoot, "", parseText), "/_work")
	}
	e.StopAfterSettings = isTrue(e.get(myDebugOnly))
}

func myoung34Name(e *environment) string {
	prefix, suffix := cmp.Or(e.get(myNamePrefix), "github-runner"), rand.Text()[:13]
	if random := e.get(myRandomSuffix); random != "" && !isTrue(random) {
		suffix, _ = os.Hostname()
		// Here alone an empty value differs from none.
		if _, isSet := e.raw[myNamePrefix]; e.get(myNamePrefix) == "" && isSet {
			return suffix
		}
	}
	return prefix + "-" + suffix
}

func adaptMyoung34User(e *environment) {
	e.offer(AllowRoot, myAsRoot, "true")
	switch asRoot, isRoot := e.get(myAsRoot), os.Geteuid() == 0; {
	case isTrue(asRoot) && !isRoot:
		e.warn("%s is ignored: runner-init never gains privilege, so start the container as user 0", myAsRoot)
	case asRoot != "" && !isTrue(asRoot) && isRoot:
		e.offer(User, myAsRoot, "runner")
		e.FixOwners = true
		var socket syscall.Stat_t
		if syscall.Stat(dockerSocket, &socket) == nil {
			e.Groups = []uint32{socket.Gid}
		}
	}
}
