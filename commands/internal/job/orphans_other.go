//go:build !linux

package job

import "context"

func becomeSubreaper() bool { return false }

// ReapOrphans has nothing to do where orphans cannot be adopted.
func (*Job) ReapOrphans(context.Context) {}
