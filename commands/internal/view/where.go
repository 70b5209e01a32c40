package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Where is the report of `gpu where`.
type Where struct {
	Document
	Jobs   []whereJob    `json:"jobs"`
	Groups []whereGroup  `json:"groups"`
	Unread []whereUnread `json:"unread"`

	jobs []where.Job
}

type whereJob struct {
	Program     smi.Optional[string] `json:"program"`
	User        smi.Optional[string] `json:"user"`
	GPUs        []int                `json:"gpus"`
	SuspectRank smi.Optional[int]    `json:"suspect_rank"`
	SuspectPID  smi.Optional[int]    `json:"suspect_pid"`
	Summary     string               `json:"summary"`
}

// whereMembers lists some processes of the job at a position in Jobs.
type whereMembers struct {
	Job   int   `json:"job"`
	PIDs  []int `json:"pids"`
	Ranks []int `json:"ranks"`
}

type whereGroup struct {
	whereMembers
	where.Group
}

type whereUnread struct {
	whereMembers
	where.Unread
}

// NewWhere lays the jobs out for printing.
func NewWhere(document Document, jobs []where.Job) Where {
	w := Where{Document: document, Jobs: []whereJob{}, Groups: []whereGroup{}, Unread: []whereUnread{}, jobs: jobs}
	for i, job := range jobs {
		suspect, found := where.Suspect(job.Groups)
		w.Jobs = append(w.Jobs, whereJob{
			Program:     smi.SomeIf(job.Program != "", job.Program),
			User:        smi.SomeIf(job.User != "", job.User),
			GPUs:        List(job.GPUs),
			SuspectRank: suspect.Rank,
			SuspectPID:  smi.SomeIf(found, suspect.PID),
			Summary:     where.Sentence(job.Groups),
		})
		for _, g := range job.Groups {
			w.Groups = append(w.Groups, whereGroup{listMembers(i, g.Members), g})
		}
		for _, u := range job.Unread {
			w.Unread = append(w.Unread, whereUnread{listMembers(i, u.Members), u})
		}
	}
	return w
}

func listMembers(job int, members []where.Member) whereMembers {
	list := whereMembers{Job: job, Ranks: []int{}}
	for _, m := range members {
		list.PIDs = append(list.PIDs, m.PID)
		if m.Rank.Known {
			list.Ranks = append(list.Ranks, m.Rank.Value)
		}
	}
	return list
}

// Table gives each job a sentence for each group, and then the stacks.
func (w Where) Table(s Style) string {
	if len(w.jobs) == 0 {
		return "There is no job to look at.\n"
	}
	var blocks []string
	for _, job := range w.jobs {
		blocks = append(blocks, s.whereJob(job))
	}
	return strings.Join(blocks, "\n")
}

func (s Style) whereJob(job where.Job) string {
	title := cmp.Or(job.Program, "A process")
	if job.User != "" {
		title += " (" + job.User + ")"
	}
	if len(job.GPUs) > 0 {
		title += " on " + words.Numbered("GPU", job.GPUs)
	}
	out := s.paint(strong, s.fit(title, s.Width)) + "\n"
	for _, g := range job.Groups {
		colour := plain
		if g.Apart {
			colour = bad
		}
		// A sentence is not wrapped, so that its file and line can be clicked and searched for.
		out += gutter + s.paint(colour, where.Sentence([]where.Group{g})) + "\n"
	}
	for _, u := range job.Unread {
		out += s.paragraph(gutter, fmt.Sprintf("%s cannot be read: %s. %s", where.Name(u.Members), u.Detail, u.Advice))
	}
	for _, g := range job.Groups {
		if g.Role() == where.Main || g.Role() == where.Worker && g.Own {
			out += s.whereStack(g)
		}
	}
	return out
}

// whereStack shows the innermost frame and the user's own, or where there are none the libraries'. JSON has them all.
func (s Style) whereStack(g where.Group) string {
	const mostLines = 8
	list := listMembers(0, g.Members)
	title := where.Name(g.Members)
	if len(list.Ranks) > 0 {
		title += ", " + words.Numbered("PID", list.PIDs)
	}
	lines := []string{"", gutter + title}
	frames := slices.Clone(g.Stack[1:])
	frames = slices.DeleteFunc(frames, func(f pystack.Frame) bool { return g.Own && !where.IsOwn(f) })
	frames = slices.Insert(frames, 0, g.Stack[0])
	for _, f := range frames[:min(len(frames), mostLines)] {
		line := words.Clean(fmt.Sprintf("%s:%d in %s", f.File, f.Line, f.Function))
		if !where.IsOwn(f) {
			line = s.paint(faint, s.fitEnd(line, s.Width-2*len(gutter)))
		}
		lines = append(lines, gutter+gutter+line)
	}
	if more := len(frames) - mostLines; more > 0 {
		lines = append(lines, gutter+gutter+s.paint(faint, fmt.Sprintf("and %d more", more)))
	}
	return strings.Join(lines, "\n") + "\n"
}

// CSV has a row for each process.
func (w Where) CSV() string {
	rows := [][]string{{"job", "pid", "role", "rank", "gpus", "file", "line", "function", "call", "still", "apart", "unread"}}
	add := func(job int, members []where.Member, cells ...string) {
		for _, m := range members {
			who := []string{strconv.Itoa(job), strconv.Itoa(m.PID), string(m.Role), csvNumber(m.Rank), words.Ranges(m.GPUs)}
			rows = append(rows, append(who, cells...))
		}
	}
	for _, g := range w.Groups {
		add(g.Job, g.Members, words.Cell(g.At.File), strconv.Itoa(g.At.Line), words.Cell(g.At.Function), words.Cell(g.Call),
			strconv.FormatBool(g.Still), strconv.FormatBool(g.Apart), "")
	}
	for _, u := range w.Unread {
		add(u.Job, u.Members, "", "", "", "", "", "", u.Reason)
	}
	return csvText(rows)
}
