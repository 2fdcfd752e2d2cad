package usage

import (
	"math"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
	"github.com/runner-init/runner-init/internal/proc"
)

const (
	// interval is the longest time between two samples. Memory that is held for a second is always seen.
	interval = 500 * time.Millisecond
	// Memory below half the limit that has not grown by steadyGrowth for steadyTime is sampled every
	// steadyInterval at most. Each sample wakes the process, so this keeps a job to 0.3% of a core.
	steadyGrowth, steadyTime, steadyInterval = 1 << 20, 2 * time.Second, 300 * time.Millisecond
	// fullDisk is the free space below which a disk counts as full: writes fail a little before the last byte.
	fullDisk = 1 << 20
)

// Limits is what bounds a runner's jobs.
type Limits struct {
	Cgroup Cgroup
	// Work and Home are the folders that a job cannot do without.
	Work, Home string
	// WarnOfMemory reports memory that is near its limit. KillForMemory switches the guard on.
	WarnOfMemory, KillForMemory bool
}

// Meter measures one job. It belongs to one goroutine, which calls [Meter.Sample] until the job ends.
type Meter struct {
	limits Limits
	report func(lifecycle.Shortage)
	guard  guard

	cpu, throttled, kernelKills, refusedForks counter

	memory         memory
	peak, minFree  *uint64
	nextFullSample time.Time
	grewAt         time.Time
	reported       map[lifecycle.ShortageKind]bool
}

// counter is one of the cgroup's totals, counted from the job's start.
type counter func() (uint64, bool)

func since(total func() (uint64, bool)) counter {
	start, startKnown := total()
	return func() (uint64, bool) {
		now, known := total()
		return less(now, start), known && startKnown
	}
}

// NewMeter starts to measure a job. It tells report what runs short: of each kind once,
// but of every kill of the guard's. The guard chooses among the processes of the job.
func NewMeter(limits Limits, processes func() []proc.Info, report func(lifecycle.Shortage)) *Meter {
	c := limits.Cgroup
	return &Meter{
		limits:       limits,
		report:       report,
		guard:        guard{cgroup: c, processes: processes},
		memory:       memory{limit: c.MemoryLimit()},
		cpu:          since(c.cpuNanoseconds),
		throttled:    since(c.throttledNanoseconds),
		kernelKills:  since(c.OOMKills),
		refusedForks: since(c.refusedForks),
		reported:     make(map[lifecycle.ShortageKind]bool),
	}
}

// Sample looks at the memory, and at all else if that is due. It returns when to call it again.
func (m *Meter) Sample(now time.Time) (wait time.Duration) {
	isFull := !now.Before(m.nextFullSample)
	if isFull {
		m.nextFullSample, m.memory.limit = now.Add(interval), m.limits.Cgroup.MemoryLimit() // A pod can be resized in a job.
	}
	before := m.memory.used
	if m.sampleMemory(); m.memory.used > before+steadyGrowth {
		m.grewAt = now
	}
	wait = interval
	if m.memory.limit > 0 && m.limits.KillForMemory {
		var kill *lifecycle.Shortage
		if kill, wait = m.guard.check(now, m.memory); kill != nil {
			m.report(*kill)
		}
	} else if m.memory.limit > 0 && m.limits.WarnOfMemory && !m.reported[lifecycle.MemoryLow] {
		wait = timeToFill(less(m.memory.limit, m.memory.used))
	}
	if isFull {
		m.SampleFailures()
	}
	if m.memory.used < m.memory.limit/2 && now.Sub(m.grewAt) > steadyTime {
		return max(wait, steadyInterval)
	}
	return wait
}

func (m *Meter) sampleMemory() {
	memory, known := m.limits.Cgroup.readMemory(m.memory.limit)
	if !known {
		return
	}
	m.memory = memory
	if m.peak == nil || m.memory.used > *m.peak {
		m.peak = new(m.memory.used)
	}
	if m.limits.WarnOfMemory && m.memory.isLow() {
		m.reportOnce(lifecycle.Shortage{Kind: lifecycle.MemoryLow, Used: m.memory.used, Limit: m.memory.limit})
	}
}

// isLow reports whether 90% of the limit is in use.
func (m memory) isLow() bool { return m.limit > 0 && m.used >= m.limit/10*9 }

// SampleFailures looks for what makes a step fail: a kill, a full disk or a refused process.
// Called as a step ends, it finds the reason while that step can still be told.
func (m *Meter) SampleFailures() {
	if kills, _ := m.kernelKills(); kills > 0 {
		m.reportOnce(lifecycle.Shortage{Kind: lifecycle.KernelKill, Limit: m.memory.limit})
	}
	if refused, _ := m.refusedForks(); refused > 0 {
		m.reportOnce(lifecycle.Shortage{Kind: lifecycle.ProcessLimit, Limit: m.limits.Cgroup.pids.limit("pids.max")})
	}
	for _, folder := range []string{m.limits.Work, m.limits.Home} {
		free, inodes, err := proc.FreeDisk(folder)
		if err != nil {
			continue
		}
		if folder == m.limits.Work && free != math.MaxUint64 && (m.minFree == nil || free < *m.minFree) {
			m.minFree = &free
		}
		if free < fullDisk {
			m.reportOnce(lifecycle.Shortage{Kind: lifecycle.DiskFull, Folder: folder, Free: free})
		} else if inodes == 0 {
			m.reportOnce(lifecycle.Shortage{Kind: lifecycle.InodesFull, Folder: folder, Free: free})
		}
	}
}

func (m *Meter) reportOnce(shortage lifecycle.Shortage) {
	if !m.reported[shortage.Kind] {
		m.reported[shortage.Kind] = true
		m.report(shortage)
	}
}

// Finish takes a last sample. It returns what the job has used, and the shortage that would best explain a failure.
func (m *Meter) Finish() (health.Usage, health.Cause) {
	m.sampleMemory()
	m.SampleFailures()
	usage := health.Usage{CPUSeconds: m.cpu.seconds(), CPUThrottledSeconds: m.throttled.seconds(), MemoryPeakBytes: m.peak, DiskMinFreeBytes: m.minFree}
	if m.memory.limit > 0 {
		usage.MemoryLimitBytes = new(m.memory.limit)
	}
	if kills, known := m.kernelKills(); known || m.guard.kills > 0 {
		usage.OOMKills = new(kills + m.guard.kills)
	}
	switch {
	case m.reported[lifecycle.KernelKill] || m.guard.kills > 0:
		return usage, health.CauseOutOfMemory
	case m.reported[lifecycle.DiskFull] || m.reported[lifecycle.InodesFull]:
		return usage, health.CauseDiskFull
	case m.reported[lifecycle.ProcessLimit]:
		return usage, health.CauseProcessLimit
	default:
		return usage, ""
	}
}

// seconds reads a counter of nanoseconds, to the millisecond.
func (c counter) seconds() *float64 {
	nanoseconds, known := c()
	if !known {
		return nil
	}
	return new(float64(nanoseconds/1e6) / 1e3)
}
