// Package idle lets a background job rest without delaying a shutdown.
package idle

import (
	"context"
	"time"
)

// For waits for d, and reports true. If ctx ends first, it reports false at once.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
