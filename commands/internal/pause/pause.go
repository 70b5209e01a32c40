// Package pause sleeps in a way that Ctrl-C can cut short.
package pause

import (
	"context"
	"time"
)

// For sleeps, and returns false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
