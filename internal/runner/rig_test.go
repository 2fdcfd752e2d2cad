package runner

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/lifecycle"
	"github.com/runner-init/runner-init/internal/output"
)

const printedAt = "2026-01-02 15:04:05Z: "

// rig is an observer with real logs, and with a clock and a process table that the test moves.
type rig struct {
	*testing.T
	*observer
	home                   homefs.Dir
	listenerLog, workerLog *os.File
	now                    time.Time
	running                bool
	kills                  int
	reaped                 int64
	events, descriptions   []lifecycle.Event
	signs                  []lifecycle.Logged
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, home: homefs.Dir{Path: t.TempDir()}, now: time.Unix(1, 0)}
	if err := r.home.Mkdir(DiagFolder); err != nil {
		t.Fatal(err)
	}
	r.observe()
	r.listenerLog, r.workerLog = r.create(r.listenerTail, 0), r.create(r.workerTail, 0)
	return r
}

// observe starts a new observer, as a launch does.
func (r *rig) observe() {
	r.observer = newObserver(r.home, true, Launch{Emit: func(event lifecycle.Event) {
		switch e := event.(type) {
		case lifecycle.Logged:
			r.signs = append(r.signs, e)
		case lifecycle.JobIdentified, lifecycle.StepNamed:
			r.descriptions = append(r.descriptions, e)
		default:
			if len(r.events) == 0 || event != (lifecycle.WorkerStarted{}) || r.events[len(r.events)-1] != event {
				r.events = append(r.events, event)
			}
		}
	}})
	r.children = r
	r.Cleanup(r.close)
}

// create opens the log that is named for some seconds after the first that tail looks for.
func (r *rig) create(tail *logTail, seconds int) *os.File {
	file, err := os.OpenFile(tail.dir.Join(tail.nameFor(tail.next.Add(time.Duration(seconds)*time.Second))), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = file.Close() })
	return file
}

type fakeWorker struct {
	*rig
	generation int64
}

func (w fakeWorker) Alive() bool { return w.reaped == w.generation }

func (w fakeWorker) killSteps() { w.kills++ }
func (w fakeWorker) kill()      {}

func (r *rig) hasUnreadInput() bool       { return false }
func (r *rig) findWorker() (worker, bool) { return fakeWorker{r, r.reaped}, r.running }
func (r *rig) reapedMark() int64          { return r.reaped }
func (r *rig) workerStarts()              { r.running = true }
func (r *rig) workerExits()               { r.running, r.reaped = false, r.reaped+1 }

func (r *rig) pass(d time.Duration) {
	r.now = r.now.Add(d)
	r.look(r.now)
}

func (r *rig) write(log *os.File, text string) {
	if _, err := log.WriteString(text); err != nil {
		r.Fatal(err)
	}
}

// logs writes entries of the form "Source] text".
func (r *rig) logs(log *os.File, entries ...string) {
	for _, entry := range entries {
		r.write(log, "[2026-01-02 15:04:05Z INFO "+entry+"\n")
	}
}

func (r *rig) prints(text string) {
	lines := output.Lines{Each: func(line []byte) {
		if event := parseStdout(line); event != nil {
			r.onStdout(r.now, string(line), event)
		}
	}}
	_, _ = lines.Write([]byte(printedAt + text + "\n"))
}

func (r *rig) logsStart(id, name string) {
	r.logs(r.listenerLog,
		"JobDispatcher] Job request 0 for plan p job "+id+" received.",
		"Terminal] WRITE LINE: "+printedAt+"Running job: "+name,
		"JobDispatcher] Start renew job request 0 for job "+id+".",
		"JobDispatcher] Send job request message to worker for job "+id+".")
	r.logs(r.workerLog, "JobRunner] Job ID "+id)
}

func (r *rig) logsEnd(id, name, result string) {
	r.logs(r.listenerLog,
		"JobDispatcher] finish job request for job "+id+" with result: "+result,
		"Terminal] WRITE LINE: "+printedAt+"Job "+name+" completed with result: "+result,
		"JobDispatcher] Stop renew job request for job "+id+".",
		"BrokerMessageListener] Received job status event. JobState: Online")
}

// want checks the events since the last call, less those that only say that the listener logged.
func (r *rig) want(want ...lifecycle.Event) {
	r.Helper()
	if !slices.Equal(r.events, want) {
		r.Errorf("got the events %#v,\nwant %#v", r.events, want)
	}
	r.events = nil
}

var (
	workerStarted = lifecycle.WorkerStarted{}
	workerExited  = lifecycle.WorkerExited{}
)

func acquired(name string) lifecycle.Event {
	return lifecycle.JobAcquired{Name: strings.SplitN(name, "\n", 2)[0]}
}

func finished(result health.Result) lifecycle.Event {
	return lifecycle.JobFinished{ListenerResult: result}
}
