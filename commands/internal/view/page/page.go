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
	Style  template.CSS
	Script template.JS

	Headline string
	Tone     string
	About    []string
	Demo     bool
	Split    *timeBars // of a lone run

	Effect     report.Effect
	Sentence   string
	Comparison *pageTable
	RunTable   *pageTable

	Findings     []pageFinding
	MoreFindings int
	AllClear     string

	Runs      []pageRun
	Uncharted int

	Warnings     []string
	MoreWarnings int
}

type pageFinding struct {
	report.Folded
	Number int // on its mark in the charts
	Text   string
}

// pageTable is rows under headings, with a note on what is left out.
type pageTable struct {
	Caption  string
	Headings []pageCell
	Rows     [][]pageCell
	Note     string
}

type pageCell struct {
	Text  string
	Right bool
}

// source is the report that a page is drawn from.
type source struct{ view.Analysis }

// Write writes the page.
func Write(w io.Writer, analysis view.Analysis) error {
	r := source{analysis}
	t, err := template.New("page").Funcs(template.FuncMap{"clean": words.Clean}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, r.page())
}

func (r source) page() page {
	p := page{
		Style:    template.CSS(pageStyle),
		Script:   template.JS(pageScript),
		Headline: r.Headline().String(),
		Tone:     r.tone(),
		About:    about(r.Runs),
		Demo:     r.Demo,
		AllClear: r.AllClear(),
	}
	p.Warnings, p.MoreWarnings = view.FirstFew(r.Warnings, mostRemarks)
	p.Findings, p.MoreFindings = r.pageFindings()
	if r.Comparison != nil {
		p.Effect = r.Effect
		p.Sentence = r.Sentence
		p.Comparison = newPageTable(view.ComparisonRows(r.Comparison))
	}
	for _, position := range r.ChooseRuns(view.MostChartedRuns) {
		p.Runs = append(p.Runs, r.pageRun(position, p.Findings))
	}
	p.Uncharted = len(r.Runs) - len(p.Runs)
	if len(r.Runs) == 1 {
		p.Split = p.Runs[0].Split
	} else {
		p.RunTable = r.runTable()
	}
	return p
}

// tone colours the headline by the worst that the report has to say.
func (r source) tone() string {
	if len(r.Folded) > 0 && r.Folded[0].Severity != report.Note {
		return string(r.Folded[0].Severity)
	}
	if slices.ContainsFunc(r.Runs, func(run *report.Run) bool { return run.Outcome != report.Succeeded }) {
		return "note"
	}
	return "good"
}

func (r source) pageFindings() (findings []pageFinding, more int) {
	shown, more := view.FirstFew(r.Folded, view.MostFindings)
	findings = make([]pageFinding, len(shown))
	for i, f := range shown {
		findings[i] = pageFinding{Folded: f, Number: i + 1, Text: r.FindingText(f)}
	}
	return findings, more
}

func (r source) runTable() *pageTable {
	all := view.RunRows(r.Runs)
	rows := [][]string{all[0]}
	for _, position := range r.ChooseRuns(mostListedRuns) {
		rows = append(rows, all[position+1])
	}
	table := newPageTable(rows)
	if len(rows) < len(all) {
		table.Note = fmt.Sprintf("These are %d of the %d runs: those with the worst findings, and the latest.", len(rows)-1, len(r.Runs))
	}
	return table
}

// newPageTable takes rows whose first is the headings, where ">" asks for alignment to the right.
func newPageTable(rows [][]string) *pageTable {
	table := &pageTable{}
	for _, heading := range rows[0] {
		text, right := strings.CutPrefix(heading, ">")
		table.Headings = append(table.Headings, pageCell{text, right})
	}
	for _, row := range rows[1:] {
		cells := make([]pageCell, len(row))
		for i, text := range row {
			cells[i] = pageCell{text, table.Headings[i].Right}
		}
		table.Rows = append(table.Rows, cells)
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
