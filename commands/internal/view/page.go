package view

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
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
	mostChartedRuns  = 12
	mostListedRuns   = 200
	mostListedCards  = 32
	mostFindings     = 50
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

	Effect     summary.Effect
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
	summary.Folded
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

// HTML writes the report as one page that needs no network.
func (r Analysis) HTML(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{"clean": words.Clean}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, r.page())
}

func (r Analysis) page() page {
	p := page{
		Style:    template.CSS(pageStyle),
		Script:   template.JS(pageScript),
		Headline: r.Headline(),
		Tone:     r.tone(),
		About:    about(r.Runs),
		Demo:     r.Demo,
		AllClear: r.allClear(),
	}
	p.Warnings, p.MoreWarnings = firstFew(r.Warnings, mostRemarks)
	p.Findings, p.MoreFindings = r.pageFindings()
	if r.Comparison != nil {
		p.Effect = r.Effect
		p.Sentence = r.Sentence
		p.Comparison = newPageTable(comparisonRows(r.Comparison))
	}
	for _, position := range r.chooseRuns(mostChartedRuns) {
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
func (r Analysis) tone() string {
	if len(r.Folded) > 0 && r.Folded[0].Severity != summary.Note {
		return string(r.Folded[0].Severity)
	}
	if slices.ContainsFunc(r.Runs, func(run *summary.Run) bool { return run.Outcome != summary.Succeeded }) {
		return "note"
	}
	return "good"
}

func (r Analysis) pageFindings() (findings []pageFinding, more int) {
	shown, more := firstFew(r.Folded, mostFindings)
	findings = make([]pageFinding, len(shown))
	for i, f := range shown {
		findings[i] = pageFinding{Folded: f, Number: i + 1, Text: r.findingText(f)}
	}
	return findings, more
}

// chooseRuns returns the positions of at most so many runs, in order. It prefers the one that is
// compared with the baseline, then those with the worst findings, then the latest.
func (r Analysis) chooseRuns(most int) []int {
	var chosen []int
	add := func(position int) {
		if len(chosen) < most && !slices.Contains(chosen, position) {
			chosen = append(chosen, position)
		}
	}
	if r.Comparison != nil {
		add(slices.Index(r.Runs, r.Run))
	}
	for _, f := range r.Folded {
		add(f.Run)
	}
	for position := range slices.Backward(r.Runs) {
		add(position)
	}
	slices.Sort(chosen)
	return chosen
}

func (r Analysis) runTable() *pageTable {
	all := runRows(r.Runs)
	rows := [][]string{all[0]}
	for _, position := range r.chooseRuns(mostListedRuns) {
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
func about(runs []*summary.Run) []string {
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
	shown, more := firstFew(slices.Compact(names), mostNames)
	text := strings.Join(shown, ", ")
	if more > 0 {
		text += " and " + words.Count(more, "other "+noun)
	}
	return text
}

func dates(runs []*summary.Run) string {
	first := startText(runs[0])
	last := startText(runs[len(runs)-1])
	if first == last || first == "" || last == "" {
		return cmp.Or(first, last)
	}
	return first + " to " + last
}

func startText(run *summary.Run) string {
	const undated = 1970 // the year that a time without a date is given
	if run.Start.Year() <= undated {
		return ""
	}
	text := run.Start.Format("Mon 2 Jan 2006, 15:04")
	if _, offset := run.Start.Zone(); offset != 0 {
		text += run.Start.Format(" (UTC-07:00)")
	}
	return text
}

func firstFew[T any](all []T, most int) (shown []T, more int) {
	shown = all[:min(len(all), most)]
	return shown, len(all) - len(shown)
}
