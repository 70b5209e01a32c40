package reclaim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Suggestion is a command that would free a card, and what it would end.
type Suggestion struct {
	Purpose string `json:"purpose"`
	Command string `json:"command"`
}

// Caller is who the suggestions are for.
type Caller struct {
	UID     uint32 // under sudo, the invoking user
	Program string // how to run gpu
	OS      string // as runtime.GOOS names it
}

// Suggest gives the commands that would free the cards: for the caller's processes, and then for
// other users'. Orphans get a command of their own, which ends no running job.
func Suggest(survey Survey, caller Caller) (suggestions []Suggestion) {
	for _, mine := range []bool{true, false} {
		a := adviser{Survey: survey, caller: caller, mine: mine}
		suggestions = append(suggestions, a.forOrphans()...)
		suggestions = append(suggestions, a.forJobs()...)
	}
	return suggestions
}

// adviser makes the suggestions for the caller's own processes, or for everyone else's.
type adviser struct {
	Survey
	caller Caller
	mine   bool
}

// holders is the processes that one command would end.
type holders struct {
	pids, gpus []int
	users      []string
}

func (h *holders) add(o ledger.Owner, gpus ...int) {
	h.pids = append(h.pids, o.PID)
	h.gpus = append(h.gpus, gpus...)
	h.users = append(h.users, o.Name())
}

func (a adviser) concerns(o ledger.Owner) bool { return (o.UID.Value == a.caller.UID) == a.mine }

func (a adviser) isRunningJob(e ledger.Entry) bool {
	return isLiving(e) && e.Spared == "" && a.concerns(e.Owner)
}

func (a adviser) orphans() (found holders) {
	for _, s := range a.Suspects {
		if s.Status == ledger.Orphan && a.concerns(s.Owner) {
			found.add(s.Owner, s.GPUs...)
		}
	}
	return found
}

// forJobs leaves out the cards that have orphans, where ending those may well be enough.
func (a adviser) forJobs() []Suggestion {
	withOrphans := distinct(a.orphans().gpus)
	var jobs holders
	for _, e := range a.Processes {
		if a.isRunningJob(e) && !slices.Contains(withOrphans, e.GPU) {
			jobs.add(e.Owner, e.GPU)
		}
	}
	if len(jobs.pids) == 0 {
		return nil
	}
	return a.suggestion("running process", jobs, words.Ranges(distinct(jobs.gpus)))
}

// forOrphans names the orphans one by one where naming their cards would take in a running job.
func (a adviser) forOrphans() []Suggestion {
	orphans := a.orphans()
	if len(orphans.pids) == 0 {
		return nil
	}
	gpus := distinct(orphans.gpus)
	arguments := "--orphans " + words.Ranges(gpus)
	if slices.ContainsFunc(a.Processes, func(e ledger.Entry) bool { return a.isRunningJob(e) && slices.Contains(gpus, e.GPU) }) {
		arguments = "--pid " + commaList(orphans.pids)
	}
	return a.suggestion("orphan", orphans, arguments)
}

func (a adviser) suggestion(noun string, h holders, arguments string) []Suggestion {
	count := len(distinct(h.pids))
	what := words.Count(count, noun)
	if a.mine && count == 1 {
		what = noun
	}
	if a.mine {
		return []Suggestion{{"To end your " + what, a.caller.Program + " free --kill " + arguments}}
	}
	s := Suggestion{
		Purpose: "To end " + what + " of other users",
		Command: fmt.Sprintf("%s free --kill --user %s %s", a.caller.Program, Quote(strings.Join(distinct(h.users), ",")), arguments),
	}
	switch {
	case a.caller.OS == "windows":
		s.Purpose += ", as an administrator"
	case a.caller.UID != 0:
		s.Command = "sudo " + s.Command
	}
	return []Suggestion{s}
}

func distinct[T int | string](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func commaList(numbers []int) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.Itoa(n)
	}
	return strings.Join(texts, ",")
}
