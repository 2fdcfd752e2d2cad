package lifecycle

import "github.com/runner-init/runner-init/health"

// The events in this file say more about the present job, and decide nothing.

// JobIdentified has what the worker's log says of the job. It comes once for each job, and is passed on as a [Change].
type JobIdentified struct {
	Identity health.Identity
	// Problem says why the identity is not known, unless the job never had a worker.
	Problem string
}

func (e JobIdentified) apply(m *Machine) {
	if m.hasJob(e) {
		m.job.record.Identity = e.Identity
		m.report(e)
	}
}

// StepNamed has the step that now runs, or at the end the one that failed.
type StepNamed struct{ Name string }

func (e StepNamed) apply(m *Machine) {
	if m.hasJob(e) {
		m.job.record.Step = e.Name
	}
}

// Shortage means that the job has run short of something. It is passed on as a [Change].
type Shortage struct {
	Kind ShortageKind
	// Used and Limit are bytes of memory, or a number of processes. Each is zero if it is not known.
	Used, Limit uint64
	// Victim is the name of the process that the guard killed.
	Victim      string
	VictimBytes uint64
	// Folder is on the disk that is full, and has Free bytes left.
	Folder string
	Free   uint64
}

// ShortageKind is what ran short, and what came of it.
type ShortageKind int

// The kinds of shortage.
const (
	// MemoryLow means that 90% of the limit is in use.
	MemoryLow ShortageKind = iota
	// KernelKill is the kernel's, for memory. GuardKill is ours just before the limit, and ThrashKill ours for thrashing.
	KernelKill
	GuardKill
	ThrashKill
	DiskFull
	InodesFull
	ProcessLimit
)

func (e Shortage) apply(m *Machine) {
	if m.hasJob(e) {
		m.report(e)
	}
}

func (JobIdentified) isChange() {}
func (Shortage) isChange()      {}
