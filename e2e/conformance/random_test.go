//go:build linux

package conformance_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

var (
	stops = flag.Int("stops", 12, "how many runners to stop at a random moment")
	seed  = flag.Uint64("seed", 1, "chooses the runners, GitHub's delays and the moments")
)

// queueLength is more than a runner gets through before its stop, so that a drain must end with jobs waiting.
const queueLength = 30

var stoppedRunners = []scenario{
	{way: viaJIT},
	{way: viaFiles},
	{way: viaPAT},
	{way: viaPAT, flow: sim.LegacyFlow},
	{way: viaToken},
	{way: viaEphemeralPAT, env: harness.Env{"RUNNER_INIT_MAX_JOBS": "0"}},
}

// tally counts stops by what came of them.
type tally struct {
	mu       sync.Mutex
	stops    int
	acquired int // jobs
	admitted int // a job was lost, and the exit said so
	hidden   int // a job was lost, and the exit did not say so
	cautious int // the exit reported a job as lost that was handed over, but never acquired
	ghosts   int // a runner with credentials stayed registered
}

// A job is lost here if it was acquired and did not succeed, since each stop has time to spare.
func TestRandomStops(t *testing.T) {
	t.Parallel()
	var total tally
	for i := range *stops {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			tr := stopAtRandom(t, rand.New(rand.NewPCG(*seed, uint64(i))))
			out := tr.outcome()
			out.jobs = slices.DeleteFunc(out.jobs, func(job fate) bool { return job == queued })
			lossy := slices.ContainsFunc(out.jobs, func(job fate) bool { return job != succeeded })
			handedOver := slices.ContainsFunc(tr.GitHub.Jobs(), func(job sim.JobRecord) bool { return job.State == sim.Assigned })

			total.mu.Lock()
			defer total.mu.Unlock()
			total.stops++
			total.acquired += len(out.jobs)
			if out.registered && tr.way != viaJIT && tr.way != viaFiles {
				total.ghosts++
				message := tr.entrypoint.Wait().Message
				if fmt.Printf("stop %d left a ghost: %s\n", i, message); !strings.Contains(message, "may still be registered") {
					t.Error("the exit hides a ghost")
				}
			}
			switch interrupted := out.exit == harness.JobInterrupted; {
			case lossy && interrupted:
				total.admitted++
				fmt.Printf("stop %d lost a job: %v\n", i, out)
			case lossy:
				total.hidden++
				t.Errorf("the exit hides a lost job: %v", out)
			case interrupted && handedOver: // whether an open acquirejob reached GitHub cannot be told from inside
				total.cautious++
			case out.exit.Code != 0:
				t.Errorf("no job was lost, yet the exit is a failure: %v", out)
			case len(out.jobs) == queueLength:
				t.Error("the drain ended only with the queue")
			}
		})
	}
	t.Cleanup(func() {
		fmt.Printf("%d stops with seed %d, %d jobs acquired: %d lost a job and said so, %d hid a lost job, %d reported a loss in doubt, %d left a ghost\n",
			total.stops, *seed, total.acquired, total.admitted, total.hidden, total.cautious, total.ghosts)
		// A run of under 100 stops cannot measure a share of 1%.
		if total.stops >= 100 && (total.admitted+total.hidden)*100 >= total.stops {
			t.Error("1% or more of the stops lost a job")
		}
	})
}

// stopAtRandom stops a runner somewhere in the time of its first few jobs, while each call to GitHub takes up to 100 ms.
func stopAtRandom(t *testing.T, random *rand.Rand) *trial {
	t.Helper()
	upTo := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
	s := stoppedRunners[random.IntN(len(stoppedRunners))]
	tr := newTrial(t, s, false)
	for range queueLength {
		tr.GitHub.Queue(sim.Steps(sim.Sleep(upTo(300 * time.Millisecond))))
	}
	window := scaled(8*time.Second, 2*time.Second)
	if s.way == viaJIT {
		window /= 2 // it has only one job
	}
	moment := upTo(window)
	tr.GitHub.Intercept(func(sim.Call) (sim.Fault, bool) { return sim.Fault{Delay: upTo(100 * time.Millisecond)}, true })

	tr.start()
	tr.await(func() bool { return len(tr.GitHub.Calls(sim.To(sim.CreateSession))) > 0 })
	tr.pass(moment)
	tr.stop()
	return tr
}
