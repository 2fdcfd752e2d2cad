package supervisor

import (
	"cmp"
	"time"

	"github.com/runner-init/runner-init/internal/lifecycle"
	"github.com/runner-init/runner-init/internal/sleep"
)

// diskInterval is how often the room for jobs is looked at, unless a short offline timeout calls for more.
const diskInterval = 10 * time.Second

func (l *loop) watchDisk() {
	for interval := min(diskInterval, cmp.Or(l.config.OfflineTimeout/10, diskInterval)); sleep.For(l.life, interval); {
		l.reportDisk()
	}
}

func (l *loop) reportDisk() {
	l.post(lifecycle.NeedChanged{Need: lifecycle.NeedDisk, Problem: l.config.explain(l.plan.CheckDisk(l.life))})
}

// postFromListener puts the state of the disk before the end of a job, so that a runner with a full one never looks idle.
func (l *loop) postFromListener(event lifecycle.Event) {
	switch event.(type) {
	case lifecycle.Shortage, lifecycle.StepsEnded, lifecycle.JobFinished:
		l.reportDisk()
	}
	l.post(event)
}
