package reclaim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
)

// Scope is whose processes may be ended.
type Scope struct {
	Me       uint32   // under sudo, the invoking user
	Users    []uint32 // in place of Me
	AllUsers bool
	Orphans  bool // only the orphans; with Job, what that has left too

	// At most one of these narrows it further, and changes what counts as success.
	PIDs     []int  // only these processes and the jobs under them
	Job      string // only this Slurm job, whoever owns it
	AfterJob string // this Slurm job has ended, and every other one is left alone

	SLUID string // that Slurm job's other name, if it is known

	rivalSLUIDs bool // see [Scope.Among]
}

// NamesProcesses reports whether the scope says which processes it is about, and not only whose.
func (s Scope) NamesProcesses() bool { return len(s.PIDs) > 0 || s.Job != "" || s.AfterJob != "" }

// excludes gives the reason, with the flag that would change it, why a process is out of scope.
func (s Scope) excludes(l *ledger.Ledger, o ledger.Owner) string {
	if s.Job != "" && !s.inNamedJob(l, o) {
		return "not in job " + s.Job
	}
	if job := s.otherJob(l, o); job != "" {
		return "part of job " + job + ", which is still running"
	}
	if s.rivalSLUIDs && s.mayBeEndedJob(l, o) {
		return fmt.Sprintf("cannot tell whether its job, %s, is job %s; SLURM_JOB_SLUID would say", o.Job, s.AfterJob)
	}
	if !s.includesUser(o.UID.Value) {
		return fmt.Sprintf("belongs to %s; --user %s or --all-users includes it", o.Name(), Quote(o.Name()))
	}
	return ""
}

func (s Scope) includesUser(uid uint32) bool {
	switch {
	case s.AllUsers:
		return true
	case len(s.Users) > 0:
		return slices.Contains(s.Users, uid)
	}
	return s.Job != "" || uid == s.Me
}

func (s Scope) includesOrphans() bool { return s.Orphans || s.AfterJob != "" || len(s.PIDs) > 0 }
func (s Scope) onlyOrphans() bool     { return s.Orphans && !s.NamesProcesses() }

// Quote makes a word safe to paste into a shell.
func Quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,@/=:+"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
