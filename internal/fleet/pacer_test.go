package fleet

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestPacerKeepsOrderAndTheLimitInEveryMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pacer
		var turns []time.Time
		start := time.Now()
		for i := range 500 {
			turns = append(turns, p.nextTurn())
			if i > 0 && !turns[i].After(turns[i-1]) || i >= 180 && turns[i].Sub(turns[i-180]) <= time.Minute {
				t.Fatalf("turn %d comes after %v", i, turns[i].Sub(start))
			}
		}
		if first, all := turns[179].Sub(start), turns[499].Sub(start); turns[0] != start || first > 4*time.Second || all > 130*time.Second {
			t.Errorf("180 turns take %v and 500 take %v, want each window used at once", first, all)
		}
		if _, ok := p.turnBy(start.Add(time.Minute)); ok || p.nextTurn() != turns[499].Add(writeGap) {
			t.Error("a turn that comes too late was taken")
		}
	})
}
