package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// idleTable gives the answer, then the idle processes by user, then what could not be judged.
func (r Users) idleTable(s Style) string {
	if len(r.Processes) == 0 && r.Unattributed == nil {
		return r.nobody() + "\n"
	}
	doubts := r.doubts()
	out := s.paint(strong, strings.TrimSuffix(s.paragraph("", r.idleAnswer(len(doubts) > 0)), "\n")) + "\n"
	if rows := r.idleRows(s); len(rows.rows) > 0 {
		out += "\n" + rows.String()
	}
	if slices.ContainsFunc(r.Processes, worksElsewhere) {
		out += worksElsewhereNote(s)
	}
	if len(doubts) > 0 {
		out += "\n"
	}
	for _, doubt := range doubts {
		out += s.paragraph("", doubt)
	}
	return out
}

// worksElsewhere is true of a job that takes memory on every card and uses one, and of the ranks
// of a job that each leave a little on GPU 0.
func worksElsewhere(p activity.Process) bool { return len(p.WorksOn) > 0 }

// elsewhereMark is what [worksElsewhereNote] explains.
func elsewhereMark(worksOn []int) string {
	if len(worksOn) == 0 {
		return ""
	}
	return "*"
}

func worksElsewhereNote(s Style) string {
	return s.paragraph("* ", "Idle on this card only: the process is working on another.")
}

func (r Users) idleAnswer(hasDoubts bool) string {
	watched := words.Duration(r.Watched)
	count := words.Count(r.Total.IdleCount.Value, "process")
	hasJobs := slices.ContainsFunc(r.Processes, func(p activity.Process) bool { return !p.Background })
	switch {
	case !hasJobs && !hasDoubts:
		return "No job holds GPU memory."
	case r.Total.IdleCount.Value == 0 && hasDoubts:
		return "No process was found idle in " + watched + ", but not everything could be judged."
	case r.Total.IdleCount.Value == 0:
		return "No process is idle: every job did some work in " + watched + "."
	}
	memory := "GPU memory"
	if r.Total.IdleMemory.Known {
		memory = size(r.Total.IdleMemory)
	}
	if slices.ContainsFunc(r.Processes, worksElsewhere) {
		return count + " held " + memory + " and did no work with it in " + watched + "."
	}
	return count + " held " + memory + " and did no work in " + watched + "."
}

// idleRows lists each user's idle processes, or all of them if that was asked for.
func (r Users) idleRows(s Style) *grid {
	users := slices.Clone(r.Users.Users)
	if r.Query.Order == occupancy.Orders()[0] {
		slices.SortStableFunc(users, func(a, b occupancy.User) int { return cmp.Compare(b.IdleMemory.Value, a.IdleMemory.Value) })
	}
	g := s.grid("USER", ">IDLE MEM", ">PID", ">GPU", ">GPU MEM", ">WORK", ">AGE", "COMMAND")
	for _, u := range users {
		name := s.fit(u.Name, holderNameWidth)
		idleMemory := size(u.IdleMemory)
		for _, p := range r.listed(u.Processes) {
			g.add(name, idleMemory, strconv.Itoa(p.PID), r.cards(p.GPU), size(p.Memory), work(s, p), duration(p.Age), describe(p.Entry))
			name = ""
			idleMemory = ""
		}
	}
	return g.squeeze(7)
}

// listed keeps only the idle processes, unless all were asked for.
func (r Users) listed(processes []activity.Process) []activity.Process {
	return slices.DeleteFunc(slices.Clone(processes), func(p activity.Process) bool { return !p.Idle.Value && !r.ListProcesses })
}

// work says what a process did, without rounding slight work down to none.
func work(s Style, p activity.Process) string {
	switch {
	case p.IdleFor > 0:
		return idleFor(s, p.IdleFor)
	case p.Idle.Value:
		return s.paint(caution, "idle"+elsewhereMark(p.WorksOn))
	case p.Utilization.Value > 0 && p.Utilization.Value < 1:
		return "<1%"
	}
	return number(p.Utilization, "%.0f%%")
}

func idleFor(s Style, seconds float64) string {
	return s.paint(caution, "idle "+words.Duration(seconds))
}

// doubts has a sentence for each reason that processes could not be judged, and other reservations.
func (r Users) doubts() (sentences []string) {
	for _, alike := range groupBy(r.Processes, func(p activity.Process) string { return p.Doubt }) {
		if alike[0].Doubt != "" {
			sentences = append(sentences, r.cannotTell(alike))
		}
	}
	if u := r.Unattributed; u != nil {
		sentences = append(sentences, fmt.Sprintf("%s on GPU %s has no listed process: `gpu free` looks for its holders.", size(u.Memory), r.cards(u.GPUs...)))
	}
	if slices.ContainsFunc(r.Processes, func(p activity.Process) bool { return p.Standing == ledger.Exited }) {
		sentences = append(sentences, "A process that has exited still has memory: `gpu free` looks for what it left behind.")
	}
	if r.hasUnreadableCard() {
		sentences = append(sentences, "Not every GPU could be read.")
	}
	return sentences
}

// cannotTell is about processes that have one doubt. One that is on several cards counts once.
func (r Users) cannotTell(processes []activity.Process) string {
	count := len(groupBy(processes, func(p activity.Process) string { return fmt.Sprintln(r.place(p.GPU).Host, p.PID) }))
	gpus := each(processes, func(p activity.Process) int { return p.GPU })
	return fmt.Sprintf("Cannot tell for %s on GPU %s: %s.", words.Count(count, "process"), r.cards(gpus...), processes[0].Doubt)
}
