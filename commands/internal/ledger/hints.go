package ledger

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// holderHint gives the likely causes of a card's leftover memory, unless an orphan explains it.
func (l *Ledger) holderHint(gpu int, search Search) string {
	suspects := search.SuspectsOn(gpu)
	if hasStatus(suspects, Orphan) {
		return ""
	}
	g, _ := l.GPU(gpu)
	var causes []string
	if hasStatus(suspects, Doubtful) {
		causes = append(causes, "a doubtful suspect")
	}
	if g.Unexplained() {
		causes = append(causes, l.causesWithoutHolder(g)...)
	}
	causes = append(causes, l.holdersOutOfSight(g, search)...)
	if len(causes) == 0 {
		causes = []string{"a virtual machine, a process that is still exiting, or the driver itself"}
	}
	return "likely causes: " + strings.Join(causes, "; ")
}

func hasStatus(suspects []Suspect, status Status) bool {
	return slices.ContainsFunc(suspects, func(s Suspect) bool { return s.Status == status })
}

// causesWithoutHolder are the ways in which memory is unattributed though nobody hides.
func (l *Ledger) causesWithoutHolder(g GPU) (causes []string) {
	jobs := slices.DeleteFunc(l.On(g.Index), func(e Entry) bool { return e.IsDead() || e.Type == "G" || e.Spared == mpsServer })
	const managed = "managed memory of %s, which the driver leaves out of a process's figure"
	switch {
	case len(jobs) == 1:
		causes = append(causes, fmt.Sprintf(managed, fmt.Sprint("listed process ", jobs[0].PID)))
	case len(jobs) > 1:
		causes = append(causes, fmt.Sprintf(managed, "the listed processes"))
	}
	for _, model := range []string{"GH200", "GB200", "GB300"} { // their memory is a NUMA node of the host
		if strings.Contains(g.Name, model) {
			causes = append(causes, "pages that outlive their process, as they do on a "+model)
		}
	}
	return causes
}

func (l *Ledger) holdersOutOfSight(g GPU, search Search) (causes []string) {
	if l.Self.Contained && (g.Unexplained() || l.foreign[g.Index]) {
		causes = append(causes, "a process outside this container (run gpu free on the host)")
	}
	switch {
	case l.Self.UID != 0:
		causes = append(causes, "another user's process, whose open files you cannot see ("+lookWithPrivilege()+")")
	case len(search.Closed) > 0:
		causes = append(causes, fmt.Sprintf("a process whose open files even root cannot read here (there are %d)", len(search.Closed)))
	}
	return causes
}

func lookWithPrivilege() string {
	if runtime.GOOS == "windows" {
		return "run gpu free as an administrator"
	}
	return "run sudo gpu free"
}
