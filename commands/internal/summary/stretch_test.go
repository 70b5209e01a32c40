package summary

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// A column of clock reasons keeps a log off the short cut, and changes no figure but two.
func TestTheShortCutChangesNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		var late time.Duration
		full := plainLog(8000, func(i int) reading {
			if random.IntN(1000) == 0 {
				late += time.Minute
			}
			utilization := []int{random.IntN(102) - 1, 40 + random.IntN(61), 100, 0}[(i/500+int(seed))%4]
			return reading{used: 9000 + random.IntN(9000), util: utilization, late: late}
		})
		short := strings.NewReplacer(", clocks_event_reasons.active", "", ", 0x0000000000000000", "").Replace(full)
		var reports [2]string
		for i, text := range []string{full, short} {
			r := ofText(t, text)
			r.GPUs[0].Throttled = Figure{}
			r.GPUs[0].ThrottledPct = Figure{}
			encoded, err := json.Marshal(r)
			must(t, err)
			reports[i] = string(encoded)
		}
		if reports[0] != reports[1] {
			t.Errorf("seed %d:\n%s\n%s", seed, reports[0], reports[1])
		}
	}
}
