package usage

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/runner-init/runner-init/internal/lifecycle"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/tidy"
)

const (
	// fillRate is the fastest growth, in bytes a second, that the pace of sampling allows for.
	fillRate = 2 << 30
	// shortestWait keeps the guard to a few percent of a core while a job stays just below the limit.
	shortestWait = 4 * time.Millisecond
	// The guard kills when a sixteenth of the limit is left, or maxMargin if that is less.
	maxMargin = 64 << 20
	// releaseLimit is how long a victim gets to give its memory back before another is chosen.
	releaseLimit = 5 * time.Second
	// A job thrashes when memory is low and its pressure is this high, and may do so for thrashLimit.
	// The kernel leaves many waits out: a job that does nothing but wait can show under 50.
	thrashPressure, thrashLimit = 40, 10 * time.Second
)

// spared has the names of a Docker daemon's processes, as the kernel shortens them.
var spared = []string{"dockerd", "containerd", "containerd-shim", "docker-proxy"}

// guard kills a job's largest process just before the memory limit. Under cgroup v2,
// Kubernetes has the kernel kill the whole container, which leaves nobody to report the job.
type guard struct {
	cgroup    Cgroup
	processes func() []proc.Info
	kills     uint64

	// mostRoom is the most room that there has been since the last kill.
	mostRoom uint64
	// victim is the latest one, until it has gone or releaseBy has come.
	victim    proc.Info
	releaseBy time.Time
	// thrashingSince is zero while the job does not thrash.
	thrashingSince time.Time
}

// timeToFill returns how long it is safe to look away from so much room.
func timeToFill(room uint64) time.Duration {
	return min(max(time.Duration(float64(room)/fillRate*float64(time.Second)), shortestWait), interval)
}

// check kills if it must, and says when to check again.
func (g *guard) check(now time.Time, m memory) (kill *lifecycle.Shortage, wait time.Duration) {
	if now.Before(g.releaseBy) && g.victim.Alive() {
		return nil, shortestWait
	}
	g.releaseBy = time.Time{}

	// A kill does not free what is in a tmpfs. So that the next steps can still
	// run, and clean up, another kill comes only once they have halved the room.
	room := g.room(m)
	g.mostRoom = max(g.mostRoom, room)
	margin := min(m.limit/16, maxMargin, g.mostRoom/2)
	switch {
	case room < margin:
		// The figures come from several files, so no process dies of one reading.
		if again, known := g.cgroup.readMemory(g.cgroup.MemoryLimit()); known && again.limit > 0 && g.room(again) < margin {
			return g.kill(now, lifecycle.GuardKill, again), shortestWait
		}
	case g.isThrashing(now, m):
		return g.kill(now, lifecycle.ThrashKill, m), shortestWait
	}
	return nil, timeToFill(less(room, margin/2))
}

// room returns how much more the job can take before the kernel kills.
func (g *guard) room(m memory) uint64 {
	room := less(m.limit, m.used)
	if m.isLow() {
		room += g.cgroup.swapRoom(m.limit)
	}
	return room
}

func (g *guard) isThrashing(now time.Time, m memory) bool {
	if !m.isLow() || g.cgroup.pressure() < thrashPressure {
		g.thrashingSince = time.Time{}
		return false
	}
	g.thrashingSince = cmp.Or(g.thrashingSince, now)
	return now.Sub(g.thrashingSince) >= thrashLimit
}

// kill returns nil if the job has no process, or its largest is beyond our rights, as one under sudo is.
func (g *guard) kill(now time.Time, kind lifecycle.ShortageKind, m memory) *lifecycle.Shortage {
	g.mostRoom, g.thrashingSince = 0, time.Time{}
	victim, size := largest(g.processes())
	if size == 0 || syscall.Kill(victim.PID, syscall.SIGKILL) != nil {
		return nil
	}
	g.kills++
	g.victim, g.releaseBy = victim, now.Add(releaseLimit)
	return &lifecycle.Shortage{Kind: kind, Used: m.used, Limit: m.limit, Victim: tidy.Line(victim.Comm, 32), VictimBytes: size}
}

// largest goes by the memory that a kill would free, and so not by mapped files.
func largest(processes []proc.Info) (victim proc.Info, size uint64) {
	for _, p := range processes {
		process, err := procfs.NewProc(p.PID)
		if err != nil || slices.Contains(spared, p.Comm) {
			continue
		}
		status, _ := process.NewStatus() // One that has gone has no size.
		if own := status.RssAnon + status.RssShmem + status.VmSwap; own > size {
			victim, size = p, own
		}
	}
	return victim, size
}
