// Package sleep has the pauses that a context can end.
package sleep

import (
	"context"
	"time"
)

// For reports whether the time passed before ctx ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Until reports whether the moment came before ctx ended.
func Until(ctx context.Context, moment time.Time) bool { return For(ctx, time.Until(moment)) }
