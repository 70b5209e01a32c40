package view

import (
	"fmt"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// A summary for a pull request or a chat has at most this many findings, and rows in a table.
const mostInMarkdown = 10

// Markdown is the headline, the comparison and the findings, without the figures of each card.
func (r Analysis) Markdown() string {
	blocks := []string{"**" + markdownText(r.Headline().String()) + "**"}
	if r.Demo {
		blocks = append(blocks, "This is the demo's simulated machine.")
	}
	if len(r.Runs) > 1 {
		blocks = append(blocks, markdownTable(RunRows(r.Runs)))
	} else if parts := timeTexts(r.Runs[0]); len(parts) > 0 {
		blocks = append(blocks, strings.Join(parts, partSeparator))
	}
	if r.Comparison != nil {
		blocks = append(blocks, markdownText(r.Sentence), markdownTable(ComparisonRows(r.Comparison)))
	}
	blocks = append(blocks, r.markdownFindings())
	if len(r.Runs) == 1 && mainLimit(r.Runs[0]) != unknown {
		blocks = append(blocks, "Limited by "+limitsText(r.Runs[0].Verdicts)+beforeHang(r.Runs[0])+".")
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

func (r Analysis) markdownFindings() string {
	if len(r.Folded) == 0 {
		return r.AllClear()
	}
	var items []string
	shown, more := FirstFew(r.Folded, mostInMarkdown)
	for _, f := range shown {
		items = append(items, fmt.Sprintf("- %s: %s", markdownSeverity(f.Severity), markdownText(r.FindingText(f))))
	}
	if more > 0 {
		items = append(items, fmt.Sprintf("- and %d more", more))
	}
	return strings.Join(items, "\n")
}

func markdownSeverity(severity report.Severity) string {
	if severity == report.Note {
		return string(severity)
	}
	return "**" + string(severity) + "**"
}

func markdownTable(rows [][]string) string {
	var headings, rules []string
	for _, heading := range rows[0] {
		name, right := strings.CutPrefix(heading, ">")
		headings = append(headings, strings.ToLower(name))
		if right {
			rules = append(rules, "--:")
		} else {
			rules = append(rules, "---")
		}
	}
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }
	lines := []string{line(headings), line(rules)}
	shown, more := FirstFew(rows[1:], mostInMarkdown)
	for _, row := range shown {
		lines = append(lines, line(each(row, markdownText)))
	}
	if more > 0 {
		lines = append(lines, "", fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// markdownText keeps outside text from becoming markup, a link or a mention of somebody.
func markdownText(str string) string {
	const wordJoiner = "\u2060" // invisible, and GitHub finds mentions and addresses even behind a backslash
	var out strings.Builder
	for _, r := range words.Clean(str) {
		switch {
		case r == '<':
			out.WriteString("&lt;")
		case r == '@':
			out.WriteString("@" + wordJoiner)
		case strings.ContainsRune("\\`*_[]|>#~&!$", r):
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return strings.NewReplacer("://", ":"+wordJoiner+"//", "www.", "www"+wordJoiner+".").Replace(out.String())
}
