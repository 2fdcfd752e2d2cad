//go:build linux

package bench_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// samples are the results of one measurement's rounds, in rising order.
type samples []time.Duration

func (s samples) median() float64 { return milliseconds(s[len(s)/2]) }

func (s samples) String() string {
	return fmt.Sprintf("%.2f ms (p90 %.2f)", s.median(), milliseconds(s[len(s)*9/10]))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// interleave measures each subject once in every round, starting each round
// with another, so that a busy moment hits all alike. A first round warms the caches.
func interleave[S comparable](rounds int, subjects []S, measure func(S) time.Duration) map[S]samples {
	results := map[S]samples{}
	for round := range 1 + rounds {
		for i := range subjects {
			subject := subjects[(round+i)%len(subjects)]
			if took := measure(subject); round > 0 {
				results[subject] = append(results[subject], took)
			}
		}
	}
	for _, result := range results {
		slices.Sort(result)
	}
	return results
}

// program is runner-init, or an init that it is compared with.
type program string

const (
	runnerInit program = "runner-init"
	tini       program = "tini"
	dumbInit   program = "dumb-init"
	catatonit  program = "catatonit"
)

// lineUp returns runner-init and those of its peers that are installed.
func lineUp(peers ...program) []program {
	programs := []program{runnerInit}
	for _, peer := range peers {
		if _, err := exec.LookPath(string(peer)); err == nil {
			programs = append(programs, peer)
		} else {
			fmt.Printf("%s is not installed, so it is left out.\n", peer)
		}
	}
	return programs
}

// needTini skips a figure whose target is set against tini.
func needTini(b *testing.B, programs []program) {
	b.Helper()
	if !slices.Contains(programs, tini) {
		b.Skip("needs tini")
	}
}

func compare(programs []program, results map[program]samples) string {
	var parts []string
	for _, p := range programs {
		parts = append(parts, fmt.Sprintf("%s %v", p, results[p]))
	}
	return strings.Join(parts, ", ")
}
