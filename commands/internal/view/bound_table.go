package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// widestVerdict fits every verdict with its basis.
const widestVerdict = len("communication (coarse)")

// Table gives the verdict of each group of like cards, what to try, and the readings behind it.
func (r Bound) Table(s Style) string {
	if r.Live != nil {
		return r.briefTable(s)
	}
	groups := cardstatus.Fold(r.GPUs)
	var blocks []string
	severalRuns := slices.ContainsFunc(r.GPUs, func(g cardstatus.Status) bool { return g.Run.Known })
	if len(groups) > 1 && !severalRuns {
		blocks = append(blocks, s.paragraph("", boundHeadline(groups)))
	}
	for i, group := range groups {
		saidAbove := i > 0 && group[0].Trouble != "" && group[0].Advice == groups[i-1][0].Advice
		blocks = append(blocks, s.boundBlock(group, saidAbove))
	}
	var legend string
	for _, basis := range []verdict.Basis{verdict.Counters, verdict.Coarse} {
		if slices.ContainsFunc(r.GPUs, func(g cardstatus.Status) bool { return g.Basis == basis && !g.Stale }) {
			legend += s.paragraph("", glossary(basis))
		}
	}
	if legend != "" {
		blocks = append(blocks, s.paint(faint, strings.TrimSuffix(legend, "\n"))+"\n")
	}
	return strings.Join(blocks, "\n")
}

// boundHeadline counts the cards by what they are doing.
func boundHeadline(groups []cardstatus.Group) string {
	const mostClauses = 5 // so that it stays within three lines
	all := slices.Concat(groups...)
	shown, _ := FirstFew(groupBy(all, (*cardstatus.Status).Phrase), mostClauses)
	var clauses []string
	left := len(all)
	for _, alike := range shown {
		clauses = append(clauses, fmt.Sprint(len(alike), " ", alike[0].Phrase()))
		left -= len(alike)
	}
	if left > 0 {
		clauses = append(clauses, fmt.Sprint(left, " more below"))
	}
	return fmt.Sprintf("%d GPUs: %s.", len(all), strings.Join(clauses, ", "))
}

func (s Style) boundBlock(group cardstatus.Group, saidAbove bool) string {
	g := group[0]
	file := g.File
	labels := make([]card.Label, len(group))
	for i, other := range group {
		labels[i] = other.Label
		if other.File != g.File {
			file = ""
		}
	}
	names := words.Capital(card.Name(labels...))
	title := names
	if len(group) > 1 && width(names) > s.Width-widestVerdict-2 {
		title = words.Count(len(group), "GPU")
	}
	listsCards := title != names
	if g.Run.Known {
		title = fmt.Sprintf("Run %d: %s", g.Run.Value+1, title)
	}
	var out strings.Builder
	heading := s.paint(strong, s.fit(title, s.Width-widestVerdict-2)) + "  " + s.verdict(g)
	origin := s.origin(g.Name, file, s.Width-width(heading)-2)
	out.WriteString(strings.TrimSpace(heading+"  "+origin) + "\n")
	if !saidAbove {
		for _, sentence := range boundAnswer(g) {
			out.WriteString(s.paragraph("  ", sentence))
		}
	}
	if listsCards {
		out.WriteString(s.paragraph("  Cards:    ", names))
	}
	readings := g.Evidence
	if len(g.Shares) > 1 && g.Verdict == verdict.Starved {
		readings += ", while starved" // and so at odds with the wait, which is of all the work
	}
	if len(group) > 1 && g.Verdict != verdict.Idle && !g.Stale {
		readings += " (" + g.Label.String() + "; the others are alike)"
	}
	out.WriteString(s.paragraph("  Readings: ", readings))
	if text := timeText(g); text != "" {
		out.WriteString(s.paragraph("  Time:     ", text))
	}
	if pids := pidsOf(group); g.Sentence != "" && len(pids) > 0 {
		out.WriteString(s.paragraph("  PIDs:     ", strings.ReplaceAll(words.Ranges(pids), ",", ", ")))
	}
	if !g.NotUsedByJob {
		for _, share := range g.Shares {
			bar := s.bar(verdictColor(share.Verdict), share.Percent/100, 30)
			fmt.Fprintf(&out, "  %-13s %s %4s\n", share.Verdict, bar, sharePercent(share))
		}
	}
	for _, remark := range boundRemarks(g) {
		out.WriteString(s.paragraph("  ! ", remark))
	}
	return out.String()
}

func pidsOf(group cardstatus.Group) (pids []int) {
	for _, g := range group {
		pids = append(pids, g.PIDs...)
	}
	return pids
}

func sharePercent(share verdict.Share) string {
	if share.Percent < 1 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", share.Percent)
}

func (r Bound) briefTable(s Style) string {
	var out strings.Builder
	for i := range r.GPUs {
		g := &r.GPUs[i]
		if !r.Time.IsZero() {
			out.WriteString(r.Time.Format(time.TimeOnly) + "  ")
		}
		facts := append([]string{g.Evidence}, boundMarks(g)...)
		fmt.Fprintf(&out, "%s  %s  %s\n", words.Clean(g.Label.String()), pad(s.verdict(g), widestVerdict), strings.Join(facts, "; "))
	}
	return out.String()
}
