package runner

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/lifecycle"
)

const (
	// resultWait is how long stdout gets to say how a job ended, where the log does not.
	resultWait = 3 * time.Second
	// maxEchoes bounds how many forged lines of one job are remembered.
	maxEchoes = 256

	workerLogPrefix = "Worker"
)

// observer merges three views of a listener into one stream of facts, and
// judges none of them. Its log says most, and in order, but the wording may
// change. Stdout is stable, but late at times, and a job's name can forge it.
// The process table cannot be forged, and knows only of workers.
type observer struct {
	home     homefs.Dir
	emit     func(lifecycle.Event)
	children processTable

	listenerTail, workerTail *logTail
	log                      listenerLog
	workers                  workerLog

	job *job // Nil between jobs.
	// echoes are the lines that the job's name forged on stdout at its start. They come again at its end.
	echoes []string
	// These counts are from before the job.
	reapedMark int64
	oomKills   uint64

	launch Launch
	// watch is that of the present job, or else of the last. Other goroutines send it annotations.
	watch atomic.Pointer[jobWatch]
}

// job is what has been seen of the present job.
type job struct {
	// id is empty unless the log told of the job.
	id, name string
	// announced is set once stdout has shown the job's start.
	announced bool
	// worker is nil until it has been seen.
	worker       worker
	workerExited bool
	// result is the listener's word.
	result health.Result
	// stepsKilled means that we killed them, so that a failure is not the job's own.
	workerDied, unreported, stepsKilled bool
	// closely is set where the job's end must be seen at once.
	closely bool
	// finishAt is when to stop waiting for more on a job that the log does not tell of.
	finishAt time.Time
	// identified and step are what has been passed on from the worker's log.
	identified bool
	step       string
	// identifyBy is when to stop waiting for the job message.
	identifyBy time.Time
}

func newObserver(home homefs.Dir, scrub bool, launch Launch) *observer {
	o := &observer{home: home, emit: launch.Emit, launch: launch}
	o.oomKills, _ = launch.Limits.Cgroup.OOMKills()
	o.listenerTail = newLogTail(home, "Runner", o.onListenerEntry)
	o.workerTail = newLogTail(home, workerLogPrefix, o.workers.onEntry)
	o.workerTail.more = o.workers.onMore
	o.workerTail.scrubs = scrub
	return o
}

// look reports what is new in the logs and in the process table.
func (o *observer) look(now time.Time) {
	o.readLogs()
	if o.job == nil || o.job.worker == nil {
		o.lookForWorker()
	}
	j := o.job
	if j != nil {
		o.describeJob(now)
	}
	if j != nil && j.worker != nil && !j.workerExited {
		o.lookAtWorker(now, j)
	}
	if j != nil && j == o.job && j.id == "" && !j.finishAt.IsZero() && now.After(j.finishAt) {
		o.finishPrintedJob()
	}
}

func (o *observer) readLogs() {
	o.log.signs = lifecycle.Logged{}
	if o.listenerTail.read() {
		o.emit(o.log.signs)
	}
	o.workerTail.read()
}

func (o *observer) lookAtWorker(now time.Time, j *job) {
	if j.worker.Alive() {
		if record := o.workers.of(j.id); record.stepsEnded {
			record.stepsEnded = false
			o.emit(lifecycle.StepsEnded{})
		}
		return
	}
	if o.readLogs(); o.job == j {
		j.workerExited, j.finishAt = true, now.Add(resultWait)
		o.emit(lifecycle.WorkerExited{
			Reported:      o.workers.of(j.id).reported,
			MessageInHand: o.hasMessage(),
			MessageUnread: j.closely && o.children.hasUnreadInput(),
		})
	}
}

func (o *observer) lookForWorker() {
	worker, ok := o.children.findWorker()
	if !ok {
		return
	}
	// The log has the job before its worker starts, and its end only after the worker has gone.
	if o.readLogs(); !worker.Alive() {
		return
	}
	if o.job == nil {
		o.openJob(new(job))
	}
	o.job.worker, o.job.result, o.job.finishAt = worker, "", time.Time{}
	o.emit(lifecycle.WorkerStarted{})
	if process, ok := worker.(workerProcess); ok {
		o.watch.Load().follow(process)
	}
}

// onStdout takes a line of stdout that announces something, and passes on what is real and new.
func (o *observer) onStdout(now time.Time, line string, event lifecycle.Event) {
	start, isStart := event.(lifecycle.JobAcquired)
	end, isEnd := event.(lifecycle.JobFinished)
	if isStart || isEnd {
		o.look(now)
	}
	echo := slices.IndexFunc(o.echoes, func(echo string) bool { return strings.HasPrefix(line, echo) })
	switch j := o.job; {
	case isEnd && j != nil && j.id != "" && !j.announced: // Stdout lags behind the log, so this is an earlier job's.
	case isEnd && j != nil && j.result == "" && o.workerIsGone():
		// A listener that fails in a job prints Canceled too, so wait to see whether it exits.
		if j.result, j.finishAt = end.ListenerResult, now.Add(resultWait); j.result != health.Canceled || j.id != "" {
			o.finishJob()
		}
	case isStart && j != nil && !j.announced:
		if j.announced = true; j.id == "" {
			o.emit(lifecycle.JobNamed(start))
		}
	case o.log.tellsOfJobs:
	case echo >= 0 && (j == nil || j.result != ""):
		o.echoes = o.echoes[echo+1:]
	case isStart && (j == nil || o.workerIsGone()):
		o.openJob(&job{name: start.Name, announced: true})
	case j != nil:
		if isEnd && j.worker == nil {
			// Either the line is forged and the worker is about to start, or the worker came and went unseen.
			j.result, j.finishAt = end.ListenerResult, now.Add(resultWait)
		}
		o.echoes = append(o.echoes[:min(len(o.echoes), maxEchoes)], line)
	case !isEnd:
		o.reapedMark = o.children.reapedMark()
		o.emit(event)
	}
}

// workerIsGone reports whether the job has had a worker, and has none now.
func (o *observer) workerIsGone() bool {
	if o.job.worker != nil {
		return o.job.workerExited
	}
	return o.children.reapedMark() != o.reapedMark
}

func (o *observer) openJob(j *job) {
	if o.job != nil {
		o.finishPrintedJob()
	}
	o.job, o.echoes = j, nil
	watch := newJobWatch(o.launch, o.home.Owner)
	o.watch.Store(watch) // First, since a job that starts in a drain is told so at once.
	o.emit(lifecycle.JobAcquired{Name: j.name})
	go watch.run()
}

// finishPrintedJob ends a job whose listener goes on, or exits in order. So it was GitHub that cancelled it, if anyone.
func (o *observer) finishPrintedJob() {
	if result := o.job.result; o.job.id == "" && (result == health.Canceled || result == health.Abandoned) {
		o.emit(lifecycle.JobRevoked{Result: result})
	}
	o.finishJob()
}

func (o *observer) finishJob() {
	o.workerTail.read()
	j, record := o.job, o.workers.of(o.job.id)
	o.describeEndedJob(record)
	o.workers.forget(record)
	finished := lifecycle.JobFinished{ListenerResult: j.result}
	// A result counts only if GitHub has it. A worker that still runs may never get to report.
	if !record.reportFailed && (j.worker == nil || !j.worker.Alive()) {
		finished.WorkerResult = record.result
	}
	if j.unreported || j.stepsKilled && record.result != health.Succeeded {
		finished = lifecycle.JobFinished{}
	}
	var shortage health.Cause
	finished.Usage, shortage = o.watch.Load().finish()
	o.sawOOMKill() // So that the job's kills are not blamed for the listener's exit too.
	switch result := cmp.Or(finished.WorkerResult, finished.ListenerResult); {
	case shortage != "" && result != health.Succeeded && result != health.SucceededWithIssues:
		finished.Cause = shortage
	case j.workerDied && finished.WorkerResult == "":
		finished.Cause = health.CauseWorkerDied
	}
	// The worker kills what its job has left running, unless it dies first.
	if j.worker != nil && (j.workerDied || record.jobID != "" && !record.cleanedUp) {
		j.worker.kill()
		j.worker.killSteps()
	}
	o.tidyLogs()
	o.job, o.reapedMark = nil, o.children.reapedMark()
	o.emit(finished)
}

// tidyLogs readies _diag for the next job.
func (o *observer) tidyLogs() {
	_ = o.home.Mkdir(DiagFolder) // Without it, the listener would lose its log at the next page.
	if len(o.workers) == 0 {     // Otherwise the latest log is the next job's.
		o.workerTail.scrub()
	}
}

// killJob kills the steps of the present job, and perhaps its worker.
func (o *observer) killJob(withWorker bool) {
	if j := o.job; j != nil && j.worker != nil {
		if j.stepsKilled = true; withWorker {
			j.worker.kill()
		}
		j.worker.killSteps()
	}
}

func (o *observer) sawOOMKill() bool {
	before := o.oomKills
	o.oomKills, _ = o.launch.Limits.Cgroup.OOMKills()
	return o.oomKills > before
}

// hasMessage reports whether a job may be on its way.
func (o *observer) hasMessage() bool { return o.log.message != noMessage || o.log.nextID != "" }

// onExit reports what the listener left unfinished.
func (o *observer) onExit(kind lifecycle.ExitKind) {
	o.readLogs()
	switch {
	case o.job == nil:
	case kind == lifecycle.ExitDone || kind == lifecycle.ExitUnregistered || kind == lifecycle.ExitToUpdate:
		o.finishPrintedJob()
	default:
		o.finishJob()
	}
	if o.log.message == acquiring || o.log.acquireUnanswered || o.log.nextID != "" {
		o.openJob(new(job))
		o.finishJob()
	}
}

func (o *observer) close() {
	o.listenerTail.close()
	o.workerTail.close()
}
