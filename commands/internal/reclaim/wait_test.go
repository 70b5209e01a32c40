package reclaim

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/claim"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

func TestWaitOutlastsAFailedQuery(t *testing.T) {
	t.Parallel()
	m := newMachine(10)
	var announced []string
	read := func(ctx context.Context) (*ledger.Ledger, error) {
		switch len(announced) {
		case 1:
			return nil, &smi.Error{Kind: smi.NoDriver, Message: "no driver"}
		case 2:
			m.remove(10)
		}
		return m.read(ctx)
	}
	wait := Wait{Limit: claim.Forever, Read: read, Announce: func(reason string) { announced = append(announced, reason) }}
	l, err := wait.Run(t.Context())
	if err != nil || !l.GPUs[0].Free {
		t.Fatalf("got %+v, %v", l, err)
	}
	if len(announced) != 2 || !strings.Contains(announced[0], "GPU 0 is not free") || announced[1] != "no driver" {
		t.Errorf("announced %q", announced)
	}
}

func TestWaitGivesUp(t *testing.T) {
	wait := Wait{Limit: time.Millisecond, Read: newMachine(10).read, Announce: func(string) {}}
	if l, err := wait.Run(t.Context()); err == nil || l == nil {
		t.Errorf("at its limit: got %+v, %v", l, err)
	}
	wait.Limit = claim.Forever
	wait.Read = func(context.Context) (*ledger.Ledger, error) { return nil, &smi.Error{Kind: smi.NoDriver} }
	if _, err := wait.Run(t.Context()); !smi.IsKind(err, smi.NoDriver) {
		t.Errorf("without a driver: got %v", err)
	}
}
