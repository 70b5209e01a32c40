package recorder

import (
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ranks"
	"github.com/gpu-toolbox/gpu/smi"
)

func TestALeakIsToldWhileThereIsTime(t *testing.T) {
	t.Parallel()
	const limit, never = 64 << 10, 0 // MiB
	for name, c := range map[string]struct {
		workFrom, by int // seconds
		mebibytes    func(second int) int
	}{
		"a fast leak":            {0, 60, func(s int) int { return 4000 + 20*s }},
		"a slow one":             {0, 6000, func(s int) int { return 4000 + s }},
		"loading without an end": {9999, 600, func(s int) int { return 100 * s }},
		"loading, and then work": {300, never, func(s int) int { return 100 * min(s, 300) }},
		"a sawtooth":             {0, never, func(s int) int { return 4000 + 20*(s%20) }},
		"a harmless creep":       {0, never, func(s int) int { return 4000 + s/10 }},
	} {
		var leak leakWatch
		told := never
		for second := 0; second < 7200 && told == never; second++ {
			state := ranks.State{Memory: smi.Some(int64(c.mebibytes(second)) << 20), Limit: smi.Some[int64](limit << 20)}
			if leak.check(time.Unix(int64(second), 0), state, second >= c.workFrom) != "" {
				told = second
			}
		}
		if told > c.by || (told == never) != (c.by == never) {
			t.Errorf("%s: told at %d s, want it by %d", name, told, c.by)
		}
	}
}
