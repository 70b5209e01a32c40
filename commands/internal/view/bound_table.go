package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// widestVerdict fits every verdict with its basis.
const widestVerdict = len("communication (coarse)")

// Table gives the verdict of each group of like cards, what to try, and the readings behind it.
func (r Bound) Table(s Style) string {
	if r.Brief {
		return r.briefTable(s)
	}
	groups := cardstatus.Fold(r.GPUs)
	var blocks []string
	if len(groups) > 1 {
		blocks = append(blocks, s.paragraph("", boundHeadline(groups)))
	}
	for _, group := range groups {
		blocks = append(blocks, s.boundBlock(group))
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
	var phrases []string
	counts := map[string]int{}
	total := 0
	for _, group := range groups {
		phrase := group[0].Phrase()
		if counts[phrase] == 0 {
			phrases = append(phrases, phrase)
		}
		counts[phrase] += len(group)
		total += len(group)
	}
	var clauses []string
	left := total
	for _, phrase := range phrases[:min(len(phrases), mostClauses)] {
		clauses = append(clauses, fmt.Sprint(counts[phrase], " ", phrase))
		left -= counts[phrase]
	}
	if left > 0 {
		clauses = append(clauses, fmt.Sprint(left, " more below"))
	}
	return fmt.Sprintf("%d GPUs: %s.", total, strings.Join(clauses, ", "))
}

func (s Style) boundBlock(group cardstatus.Group) string {
	g := group[0]
	sets := cardSets(group)
	title, file := sets[0].String(), g.File
	if len(sets) > 1 {
		title = words.Count(len(group), "GPU")
		file = ""
	}
	var out strings.Builder
	heading := s.paint(strong, s.fit(title, s.Width-widestVerdict-2)) + "  " + s.verdict(g)
	origin := s.origin(g.Name, file, s.Width-width(heading)-2)
	out.WriteString(strings.TrimSpace(heading+"  "+origin) + "\n")
	for _, sentence := range s.boundAnswer(g) {
		out.WriteString(s.paragraph("  ", sentence))
	}
	if len(sets) > 1 {
		out.WriteString(s.paragraph("  Cards:    ", listCardSets(sets)))
	}
	readings := g.Evidence
	if len(group) > 1 && g.Verdict != verdict.Idle && !g.Stale {
		readings += " (" + g.Label + "; the others are alike)"
	}
	out.WriteString(s.paragraph("  Readings: ", readings))
	if text := s.timeText(g); text != "" {
		out.WriteString(s.paragraph("  Time:     ", text))
	}
	for _, share := range g.Shares {
		bar := s.bar(verdictColor(share.Verdict), share.Percent/100, 30)
		fmt.Fprintf(&out, "  %-13s %s %4s\n", share.Verdict, bar, sharePercent(share))
	}
	for _, remark := range boundRemarks(g) {
		out.WriteString(s.paragraph("  ! ", remark))
	}
	return out.String()
}

// cardSet is the cards of one log whose labels differ only in the index.
type cardSet struct {
	indexes []int
	place   string // the rest of the label, such as " on node2"
	file    string
}

func (c cardSet) String() string {
	if len(c.indexes) == 1 {
		return "GPU " + strconv.Itoa(c.indexes[0]) + c.place
	}
	return "GPUs " + words.Ranges(slices.Sorted(slices.Values(c.indexes))) + c.place
}

func cardSets(group cardstatus.Group) []cardSet {
	var sets []cardSet
	positions := map[[2]string]int{}
	for _, g := range group {
		place := strings.TrimPrefix(g.Label, "GPU "+strconv.Itoa(g.Index))
		key := [2]string{place, g.File}
		if _, met := positions[key]; !met {
			positions[key] = len(sets)
			sets = append(sets, cardSet{place: place, file: g.File})
		}
		set := &sets[positions[key]]
		set.indexes = append(set.indexes, g.Index)
	}
	return sets
}

// listCardSets names the log of a set only where its label does not say where it is.
func listCardSets(sets []cardSet) string {
	names := make([]string, len(sets))
	for i, set := range sets {
		names[i] = set.String()
		if set.place == "" && set.file != "" {
			names[i] += " of " + set.file
		}
	}
	return strings.Join(names, "; ")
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
		fmt.Fprintf(&out, "%s  %s  %s\n", words.Clean(g.Label), pad(s.verdict(g), widestVerdict), strings.Join(facts, "; "))
	}
	return out.String()
}
