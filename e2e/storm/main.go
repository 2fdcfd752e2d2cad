//go:build linux

// Storm runs a fleet of real supervisors against one simulated GitHub, with
// seeded faults, and then holds every life to six invariants. It judges by the
// simulator's records, and by what a kubelet sees. Run it with "make storm".
//
// The seed fixes what each life is put through. It cannot fix how processes interleave.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

type options struct {
	binary         string
	seed           uint64
	lives, runners int
	calm, keep     bool
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "bin/runner-init", "the supervisor to test")
	flag.Uint64Var(&o.seed, "seed", 1, "decides the faults")
	flag.IntVar(&o.lives, "lives", 1000, "supervisors to start, restarts included")
	flag.IntVar(&o.runners, "runners", 200, "pods at once")
	flag.BoolVar(&o.calm, "calm", false, "no faults and no quota, for comparison")
	flag.BoolVar(&o.keep, "keep", false, "keep the logs of a storm that passes too")
	flag.Parse()
	if flag.NArg() > 0 || o.lives < 1 || o.runners < 1 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "storm:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) (err error) {
	if o.binary, err = filepath.Abs(o.binary); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "storm")
	if err != nil {
		return err
	}
	fmt.Printf("Storm of %d lives, %d runners at once, seed %d. Logs: %s\n", o.lives, o.runners, o.seed, dir)
	began := time.Now()
	lives, err := runFleet(ctx, o, dir)
	if err != nil {
		return err
	}
	verdicts := judge(lives)
	fmt.Print(report(lives, verdicts, time.Since(began)))

	for _, v := range verdicts {
		switch {
		case len(v.violations) > 0:
			err = errors.Join(err, fmt.Errorf("broken: %s", v.invariant))
		case v.cases == 0 && !o.calm:
			err = errors.Join(err, fmt.Errorf("too small a storm to test: %s", v.invariant))
		}
	}
	if err != nil || o.keep {
		return errors.Join(err, appendRecords(lives))
	}
	return os.RemoveAll(dir)
}
