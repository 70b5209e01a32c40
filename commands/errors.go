package commands

import (
	"errors"
	"fmt"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	exitOK        = 0
	exitNotDone   = 1
	exitWrongCall = 2
	exitNoSMI     = 3
)

// failure is an error with its exit status. One without a message has been explained already.
type failure struct {
	status        int
	message, hint string
}

func (f *failure) Error() string { return f.message }
func (f *failure) Hint() string  { return f.hint }

func (f *failure) try(hint string) *failure {
	f.hint = hint
	return f
}

func wrongCall(format string, args ...any) *failure {
	return &failure{status: exitWrongCall, message: fmt.Sprintf(format, args...)}
}

func notDone(format string, args ...any) *failure {
	return &failure{status: exitNotDone, message: fmt.Sprintf(format, args...)}
}

// isLossAMetric reports that every card is lost and that metrics were asked for. That is then no
// failure, since a timer drops the output of one, and with it the gpu_readable 0 that raises the alarm.
func (a *App) isLossAMetric(err error) bool {
	return a.format == formatPrometheus && smi.IsKind(err, smi.CardLost)
}

type hinter interface {
	error
	Hint() string
}

// complain says what failed and what to try, and returns the exit status that goes with it.
func (a *App) complain(err error) int {
	if err.Error() != "" {
		a.remarkf("%v", err)
	}
	if h, ok := errors.AsType[hinter](err); ok && h.Hint() != "" {
		fmt.Fprintln(a.stderr, "hint: "+words.Clean(h.Hint()))
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f.status
	}
	if _, ok := errors.AsType[*smi.Error](err); ok {
		return exitNoSMI
	}
	return exitNotDone
}
