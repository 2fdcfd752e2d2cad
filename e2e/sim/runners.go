package sim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// Runner is the record of one registration.
type Runner struct {
	ID            int64
	Name          string
	Scope         Scope
	GroupID       int64
	Labels        []string
	WorkFolder    string
	Ephemeral     bool
	DisableUpdate bool
	Online        bool
	Busy          bool

	CreatedBy Call // zero if the test added it
	Replaced  int  // how often configure --replace took it over
	Sessions  int  // how many were opened
	Polls     int  // how many were answered
	Removed   time.Time
	RemovedBy Remover // empty while it is registered
}

// Remover says what ended a registration.
type Remover string

// What can end a registration.
const (
	ByRequest Remover = "request" // DELETE, or Runner.Listener remove
	ByJob     Remover = "job"     // an ephemeral runner's job ended
	ByGitHub  Remover = "github"  // [GitHub.DropRunner]
)

type runner struct {
	Runner
	scope     *scope
	clientID  string
	jitConfig string
	session   *session       // nil while no listener holds one
	inbox     []wire.Message // for the next polls
	job       *JobRecord     // assigned or running
	spent     bool           // ephemeral, and has had its one assignment
}

// AddRunner registers a runner as someone else would have, in [Repo] and the
// default group unless it says otherwise, and returns it with its id.
func (g *GitHub) AddRunner(r Runner) Runner {
	defer g.change()()
	return g.addRunner(g.findScope(cmp.Or(r.Scope, Repo)), r).Runner
}

// NewJITConfig registers an ephemeral runner in [Repo], as a controller would,
// and returns the value for ACTIONS_RUNNER_INPUT_JITCONFIG.
func (g *GitHub) NewJITConfig(name string) (string, Runner) {
	defer g.change()()
	r := g.addRunner(g.findScope(Repo), Runner{Name: name, Ephemeral: true, Labels: []string{"self-hosted"}})
	return g.issueJITConfig(r), r.Runner
}

// EncodeJITConfig packs files as a JIT config.
func EncodeJITConfig(files map[string][]byte) string {
	return base64.StdEncoding.EncodeToString(wire.Encode(files))
}

// ConfiguredFiles returns the files that configure would have written for a runner.
func (g *GitHub) ConfiguredFiles(id int64) map[string][]byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.identity(g.runners[id-1]).ConfiguredFiles()
}

// SetPresence changes what the API says of a runner that has no listener.
func (g *GitHub) SetPresence(id int64, online, busy bool) {
	defer g.change()()
	g.runners[id-1].Online, g.runners[id-1].Busy = online, busy
}

// DropRunner removes a runner on GitHub's side, even in a job.
func (g *GitHub) DropRunner(id int64) {
	defer g.change()()
	g.removeRunner(g.runners[id-1], ByGitHub)
}

// Runner returns the record of a runner, registered or removed.
func (g *GitHub) Runner(id int64) Runner {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.runners[id-1].Runner
}

// Runners returns the runners that are registered now, oldest first.
func (g *GitHub) Runners() []Runner {
	return g.selectRunners(func(r *runner) bool { return r.RemovedBy == "" })
}

// AllRunners returns every runner that was ever registered, oldest first.
func (g *GitHub) AllRunners() []Runner {
	return g.selectRunners(func(*runner) bool { return true })
}

func (g *GitHub) selectRunners(keep func(*runner) bool) []Runner {
	g.mu.Lock()
	defer g.mu.Unlock()
	var runners []Runner
	for _, r := range g.runners {
		if keep(r) {
			runners = append(runners, r.Runner)
		}
	}
	return runners
}

func (g *GitHub) addRunner(s *scope, record Runner) *runner {
	record.ID, record.Scope = int64(len(g.runners)+1), s.name
	record.GroupID = cmp.Or(record.GroupID, s.groups[0].ID)
	record.WorkFolder = cmp.Or(record.WorkFolder, "_work")
	r := &runner{Runner: record, scope: s}
	g.runners = append(g.runners, r)
	s.runners[strings.ToLower(r.Name)] = r
	g.issueClientID(r)
	return r
}

// issueClientID gives a runner new credentials, which ends its old ones.
func (g *GitHub) issueClientID(r *runner) {
	r.clientID = fmt.Sprintf("00000000-0000-0000-0000-%012d", len(g.byClientID)+1)
	g.byClientID[r.clientID] = r
}

func (g *GitHub) issueJITConfig(r *runner) string {
	r.DisableUpdate = g.options.JITNoUpdate
	r.jitConfig = EncodeJITConfig(g.identity(r).JITFiles())
	return r.jitConfig
}

func (g *GitHub) removeRunner(r *runner, by Remover) {
	if r.RemovedBy != "" {
		return
	}
	r.Removed, r.RemovedBy, r.Online, r.Busy = time.Now(), by, false, false
	delete(r.scope.runners, strings.ToLower(r.Name))
	g.requeueUnacquired(r)
	g.mail.wake()
}

func (s *scope) runnerNamed(name string) *runner { return s.runners[strings.ToLower(name)] }

func (g *GitHub) runnerIn(s *scope, id int64) *runner {
	if id < 1 || id > int64(len(g.runners)) {
		return nil
	}
	if r := g.runners[id-1]; r.scope == s && r.RemovedBy == "" {
		return r
	}
	return nil
}

func (g *GitHub) identity(r *runner) wire.Identity {
	member, _ := r.scope.findGroup(func(c group) bool { return c.ID == r.GroupID })
	return wire.Identity{
		ID: r.ID, Name: r.Name, GroupID: r.GroupID, Group: member.Name,
		GitHubURL: r.Scope.URL(), ServiceURL: g.APIURL(), WorkFolder: r.WorkFolder,
		Ephemeral: r.Ephemeral, DisableUpdate: r.DisableUpdate, ClientID: r.clientID,
		Legacy: g.options.Flow != BrokerFlow, Key: runnerKey(),
	}
}

// runnerKey returns the fields of .credentials_rsaparams, padded to the lengths that .NET insists on.
func runnerKey() map[string][]byte {
	key := sharedKey()
	half := func(n *big.Int) []byte { return n.FillBytes(make([]byte, key.Size()/2)) }
	return map[string][]byte{
		"modulus": key.N.Bytes(), "exponent": big.NewInt(int64(key.E)).Bytes(), "d": key.D.FillBytes(make([]byte, key.Size())),
		"p": half(key.Primes[0]), "q": half(key.Primes[1]),
		"dp": half(key.Precomputed.Dp), "dq": half(key.Precomputed.Dq), "inverseQ": half(key.Precomputed.Qinv),
	}
}
