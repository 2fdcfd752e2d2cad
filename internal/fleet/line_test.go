package fleet

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestLineKeepsItsOrderWhenSomeLeaveEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine()
		places := []place{l.join(), l.join(), l.join(), l.join()}
		var served []int
		serve := func(i int) {
			places[i].awaitFront(t.Context())
			served = append(served, i)
			places[i].leave()
		}
		places[1].leave()
		places[1].leave()
		for _, i := range []int{3, 2, 0} {
			go serve(i)
			synctest.Wait()
		}
		if want := []int{0, 2, 3}; !slices.Equal(served, want) {
			t.Errorf("served %v, want %v", served, want)
		}
	})
}
