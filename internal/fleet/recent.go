package fleet

import (
	"maps"
	"sync"
	"time"
)

// recent holds a value for each key that was used within the last while.
type recent[Value any] struct {
	create func() *Value

	mu      sync.Mutex
	values  map[string]*Value
	usedAt  map[string]time.Time
	sweptAt time.Time
}

func (r *recent[Value]) get(key string) *Value {
	const while = 15 * time.Minute // It is longer than any request, and than any budget takes to refill.
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if r.values == nil {
		r.values, r.usedAt = make(map[string]*Value), make(map[string]time.Time)
	}
	if now.Sub(r.sweptAt) > while {
		r.sweptAt = now
		maps.DeleteFunc(r.usedAt, func(_ string, at time.Time) bool { return now.Sub(at) > while })
		maps.DeleteFunc(r.values, func(key string, _ *Value) bool { return r.usedAt[key].IsZero() })
	}
	if r.values[key] == nil {
		r.values[key] = r.create()
	}
	r.usedAt[key] = now
	return r.values[key]
}
