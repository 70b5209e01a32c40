package where

import (
	"fmt"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Sentence says where the groups are, and is safe to print. It starts in lower case, to follow a label:
//
//	rank 5 (GPU 5) stands apart, at data.py:88 in fetch_shard. Ranks 0-4,6,7 wait at train.py:142 in step, in all_reduce.
func Sentence(groups []Group) string {
	var sentences []string
	for _, g := range groups {
		sentence := fmt.Sprintf("%s %s at %s", Name(g.Members), g.verb(), g.Place)
		if g.Via != nil {
			sentence += ", by way of " + Short(*g.Via)
		}
		if g.Stopped {
			sentence += ", stopped by a signal or a debugger"
		}
		if len(sentences) > 0 {
			sentence = words.Capital(sentence)
		}
		sentences = append(sentences, sentence+".")
	}
	return strings.Join(sentences, " ")
}

func (g Group) verb() string {
	one, several := "stands", "stand"
	switch {
	case g.Apart:
		return "stands apart,"
	case !g.Still:
		one, several = "is running, most often", "are running, most often"
	case g.Collective || g.Call == DataLoader:
		one, several = "waits", "wait"
	}
	if len(g.Members) == 1 {
		return one
	}
	return several
}

// Name is such as "rank 5 (GPU 5)", "ranks 0-4", "PID 4100 (GPU 0)" or "2 workers (PIDs 4101,4102)".
// The members are of one job, and have one role.
func Name(members []Member) string {
	var pids, ranks, gpus []int
	for _, m := range members {
		pids = append(pids, m.PID)
		gpus = append(gpus, m.GPUs...)
		if m.Rank.Known {
			ranks = append(ranks, m.Rank.Value)
		}
	}
	name := words.Numbered("PID", pids)
	switch {
	case members[0].Role != Main && len(members) == 1:
		return fmt.Sprintf("%s %s", members[0].Role, name)
	case members[0].Role != Main:
		return fmt.Sprintf("%s (%s)", words.Count(len(members), string(members[0].Role)), name)
	case len(ranks) > 1:
		return words.Numbered("rank", ranks)
	case len(ranks) == 1:
		name = words.Numbered("rank", ranks)
	}
	if len(gpus) == 0 {
		return name
	}
	return name + " (" + words.Numbered("GPU", gpus) + ")"
}
