package proc

import "sync/atomic"

// Init is this process in the role of init: it adopts the orphans of its
// descendants and reaps them. See [RunAsInit].
type Init struct {
	reaped atomic.Uint64
}

// Reaped returns how many orphans have been reaped. It is 0 for nil.
func (i *Init) Reaped() uint64 {
	if i == nil {
		return 0
	}
	return i.reaped.Load()
}
