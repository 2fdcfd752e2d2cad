//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/sim"
)

const (
	// stagger is the time between the first pods' starts.
	stagger = 40 * time.Millisecond
	// The kubelet's backoff, at a twentieth.
	firstBackoff, longestBackoff = 500 * time.Millisecond, 15 * time.Second
	// linger is how long GitHub takes to notice that a listener has died.
	linger = 2 * time.Second
)

// fleet plays the cluster: it keeps so many pods going until the lives are used up.
type fleet struct {
	options
	dir     string
	github  *sim.GitHub
	standIn sim.StandIn
	app     sim.App
	weather *weather
	stalls  stallMeter

	pods, started atomic.Int64
}

// runFleet returns the record of every life.
func runFleet(ctx context.Context, o options, dir string) ([]*life, error) {
	standIn, err := sim.BuildStandIn(ctx, dir)
	if err != nil {
		return nil, err
	}
	github, err := sim.Start(sim.Options{
		Linger: linger,
		Timing: sim.Timing{PollHold: 500 * time.Millisecond, PollTimeout: 1200 * time.Millisecond, RetryDelay: 300 * time.Millisecond},
	})
	if err != nil {
		return nil, err
	}
	defer github.Close()
	f := &fleet{options: o, dir: dir, github: github, standIn: standIn, app: sim.NewApp(), weather: startWeather(github, o)}
	github.AddApp(f.app)

	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	go f.stalls.watch(ctx)
	var slots sync.WaitGroup
	for slot := range o.runners {
		slots.Go(func() {
			for pause := time.Duration(slot) * stagger; sleep(ctx, pause) && f.takeLife(); pause = 0 {
				if err := f.runPod(ctx, f.pods.Add(1)); err != nil {
					abandon(err)
				}
			}
		})
	}
	slots.Wait()
	sleep(ctx, linger) // Calls that are still on their way can make runners.

	lives := f.gather()
	for _, process := range github.Processes() {
		if process.Ended.IsZero() {
			_ = syscall.Kill(process.PID, syscall.SIGKILL) // A frozen one would not notice the simulator's end.
		}
	}
	return lives, context.Cause(ctx)
}

func (f *fleet) takeLife() bool {
	n := f.started.Add(1)
	if n%100 == 0 && n < int64(f.lives) {
		fmt.Printf("%d lives started\n", n)
	}
	return n <= int64(f.lives)
}

// runPod restarts a supervisor with backoff, whatever its exit code, until the pod is deleted.
func (f *fleet) runPod(ctx context.Context, number int64) (err error) {
	pod := fmt.Sprintf("pod%d", number)
	dice := rand.New(rand.NewPCG(f.seed, uint64(number)))
	kind, onVolume := kinds[dice.IntN(len(kinds))], dice.IntN(2) == 0
	home := filepath.Join(f.dir, pod)
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()

	var previous *life
	for restarts := 0; ; restarts++ {
		if restarts == 0 || !onVolume {
			if err := errors.Join(os.RemoveAll(home), f.standIn.Install(home, "", f.github.ControlURL())); err != nil {
				return err
			}
		}
		name := fmt.Sprintf("%s.%d", pod, restarts)
		l := &life{
			name: name, pod: pod, kind: kind, plan: drawPlan(dice, f.calm),
			log: filepath.Join(f.dir, name+".log"), previous: previous, stopNow: make(chan struct{}),
		}
		f.weather.admit(l, rand.New(rand.NewPCG(dice.Uint64(), 0)))
		if err := f.live(ctx, l, home); err != nil {
			return err
		}
		// A controller never restarts a pod that it gave a JIT config.
		if l.wasStopped() || kind == suppliedJIT || !sleep(ctx, min(firstBackoff<<min(restarts, 8), longestBackoff)) || !f.takeLife() {
			return nil
		}
		previous = l
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
