// Package page draws the report on some runs as one HTML page that needs no network.
package page

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// These keep a page readable, and under 5 MiB however many logs there are. JSON and CSV have everything.
const (
	mostUnfoldedRuns = 2
	mostListedRuns   = 200
	mostListedCards  = 32
	mostRemarks      = 20
	mostNames        = 3 // of hosts, programs or files in one line
)

// page is what the template is filled with.
type page struct {
	view.Analysis
	Style  template.CSS
	Script template.JS

	Shown    []pageFinding
	Sections []pageRun
	Remarks  []string
	// These count what is left out of the three.
	MoreFindings, MoreRuns, MoreRemarks int
}

type pageFinding struct {
	report.Folded
	Number int // on its mark in the charts
	Text   string
}

// pageTable is rows whose first is the headings, with a note on what is left out.
type pageTable struct {
	Caption string
	Rows    [][]string
	Note    string
}

func (t pageTable) AlignsRight(column int) bool { return strings.HasPrefix(t.Rows[0][column], ">") }

// Write writes the page.
func Write(w io.Writer, r view.Analysis) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"clean":    words.Clean,
		"about":    about,
		"heading":  func(text string) string { return strings.TrimPrefix(text, ">") },
		"sentence": func(g where.Group) string { return words.Capital(where.Sentence([]where.Group{g})) },
		"isOwn":    where.IsOwn,
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	p := page{Analysis: r, Style: template.CSS(pageStyle), Script: template.JS(pageScript)}
	p.Remarks, p.MoreRemarks = view.FirstFew(r.Warnings, mostRemarks)
	shown, more := view.FirstFew(r.Folded, view.MostFindings)
	for i, f := range shown {
		p.Shown = append(p.Shown, pageFinding{Folded: f, Number: i + 1, Text: r.FindingText(f)})
	}
	p.MoreFindings = more
	for _, position := range r.ChooseRuns(view.MostChartedRuns) {
		p.Sections = append(p.Sections, p.section(position))
	}
	p.MoreRuns = len(r.Runs) - len(p.Sections)
	return t.Execute(w, p)
}

// Tone colours the headline by the worst that the report has to say.
func (p page) Tone() string {
	if len(p.Folded) > 0 && p.Folded[0].Severity != report.Note {
		return string(p.Folded[0].Severity)
	}
	if slices.ContainsFunc(p.Runs, func(run *report.Run) bool { return run.Outcome != report.Succeeded }) {
		return "note"
	}
	return "good"
}

func (p page) ComparisonTable() pageTable { return pageTable{Rows: view.ComparisonRows(p.Comparison)} }

func (p page) RunTable() pageTable {
	all := view.RunRows(p.Runs)
	table := pageTable{Rows: [][]string{all[0]}}
	for _, position := range p.ChooseRuns(mostListedRuns) {
		table.Rows = append(table.Rows, all[position+1])
	}
	if len(p.Runs) > mostListedRuns {
		table.Note = fmt.Sprintf("These are %d of the %d runs: those with the worst findings, and the latest.", mostListedRuns, len(p.Runs))
	}
	return table
}

// about says what ran, where and when.
func about(runs []*report.Run) []string {
	var programs, jobs, hosts []string
	for _, run := range runs {
		programs = append(programs, run.Program.Value)
		if run.Job.Known {
			jobs = append(jobs, "job "+run.Job.Value)
		}
		hosts = append(hosts, run.Hosts...)
	}
	parts := []string{someNames(programs, "program"), someNames(jobs, "job"), someNames(hosts, "host"), dates(runs)}
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}

func someNames(names []string, noun string) string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	slices.Sort(names)
	shown, more := view.FirstFew(slices.Compact(names), mostNames)
	text := strings.Join(shown, ", ")
	if more > 0 {
		text += " and " + words.Count(more, "other "+noun)
	}
	return text
}

func dates(runs []*report.Run) string {
	first := startText(runs[0])
	last := startText(runs[len(runs)-1])
	if first == last || first == "" || last == "" {
		return cmp.Or(first, last)
	}
	return first + " to " + last
}

func startText(run *report.Run) string {
	if !run.Model.HasDate() {
		return ""
	}
	text := run.Model.Start().Format("Mon 2 Jan 2006, 15:04")
	if _, offset := run.Model.Start().Zone(); offset != 0 {
		text += run.Model.Start().Format(" (UTC-07:00)")
	}
	return text
}
