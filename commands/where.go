package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

type whereOptions struct {
	*App
	pids []int

	cards    []smi.Card // all of the machine's
	warnings []string
}

func newWhere(a *App) *cobra.Command {
	o := &whereOptions{App: a}
	cmd := &cobra.Command{
		Use:   "where [GPU...]",
		Short: "Show the line of your Python code at which each rank stands",
		Long: `Watch the Python jobs on the cards for a second, and show the line of their own
code at which each rank is. If all stand still and one stands apart, it is named.

The job is never stopped and needs no change, and none of its variables is read.
Another user's job takes sudo, and so does your own on Ubuntu.

The exit status is 1 if there were processes and none of them could be read.`,
		Example: `  gpu where
  gpu where 2-5
  gpu where --pid 41207
  gpu where --json | jq '.groups[] | {ranks, at}'
  gpu where --demo`,
		ValidArgsFunction: a.completeGPUs,
		PreRunE:           o.checkCall,
		RunE:              a.action(o.run),
	}
	cmd.Flags().IntSliceVar(&o.pids, "pid", nil, "look at these `PIDs` and the Python processes under them, on a card or not")
	return cmd
}

func (o *whereOptions) checkCall(_ *cobra.Command, args []string) error {
	o.gpus = append(o.gpus, args...)
	if len(o.pids) > 0 && len(o.gpus) > 0 {
		return wrongCall("--pid does not go with a list of GPUs").try("for several PIDs, write --pid 41207,41260")
	}
	if len(o.pids) > 0 && slices.Min(o.pids) < 1 {
		return wrongCall("--pid must be above zero")
	}
	return nil
}

func (o *whereOptions) run(ctx context.Context, _ []string) error {
	listed, err := o.readCards(ctx)
	if err != nil {
		return err
	}
	gpus := map[int][]int{}
	for _, e := range listed {
		if e.IsLiving() && !e.ContextOnly {
			gpus[e.PID] = append(gpus[e.PID], e.GPU)
			slices.Sort(gpus[e.PID])
		}
	}
	machine, err := where.ReadMachine(o.host, gpus)
	if err != nil {
		return fmt.Errorf("cannot list this machine's processes: %w", err)
	}
	survey := where.Survey{Machine: machine, Open: o.opener(), Resting: o.resting, Everyone: len(o.pids) > 0}
	var jobs []where.Job
	if len(o.pids) == 0 {
		jobs = o.onCards(ctx, survey, listed)
	} else if jobs, err = o.underPIDs(ctx, survey); err != nil {
		return err
	}

	o.warn(o.warnings...)
	report := view.NewWhere(view.NewDocument(o.demo, o.warnings), jobs)
	if err := o.print(report, false); err != nil {
		return err
	}
	if len(jobs) > 0 && len(report.Groups) == 0 {
		return &failure{status: exitNotDone}
	}
	return nil
}

// readCards returns the compute processes of all the cards, since a job is judged as a whole.
// With --pid it does without them, for a job that hangs may have taken the driver with it.
func (o *whereOptions) readCards(ctx context.Context) ([]ledger.Entry, error) {
	l, err := ledger.Read(ctx, o.client, o.host, func(cards []smi.Card) ([]smi.Card, error) {
		o.cards = cards
		_, err := chooser(o.gpus)(cards)
		return cards, err
	})
	if err != nil && len(o.pids) > 0 {
		o.warnings = []string{fmt.Sprintf("the cards are not known: %v", err)}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	o.warnings = l.Warnings
	for _, g := range l.GPUs {
		if len(o.pids) == 0 && o.isChosen(g.Index) && g.Unexplained() && len(l.On(g.Index)) == 0 {
			o.warnings = append(o.warnings, fmt.Sprintf(
				"GPU %d holds memory but lists no process, as it can in a container: try --pid, or `gpu free %[1]d`", g.Index))
		}
	}
	return slices.DeleteFunc(l.Processes, func(e ledger.Entry) bool { return !strings.ContainsAny(e.Type, "CM") }), nil
}

func (o *whereOptions) isChosen(gpu int) bool {
	return slices.ContainsFunc(o.cards, func(c smi.Card) bool { return c.Index == gpu && named(o.gpus, c.Identity()) })
}

func (o *whereOptions) onCards(ctx context.Context, survey where.Survey, listed []ledger.Entry) []where.Job {
	var (
		pids       []int
		outOfSight []where.Job
	)
	for _, e := range listed {
		switch {
		case !o.isChosen(e.GPU):
		case e.IsLiving():
			pids = append(pids, e.PID)
		default:
			outOfSight = append(outOfSight, o.unseen(e))
		}
	}
	return append(survey.Run(ctx, survey.Machine.Jobs(pids)), outOfSight...)
}

// unseen is the job of a PID that the driver lists, but that leads to no living process.
func (o *whereOptions) unseen(e ledger.Entry) where.Job {
	reason := procinfo.ErrGone
	switch e.Standing {
	case ledger.Hidden:
		reason = procinfo.ErrHidden
	case ledger.Foreign:
		reason = where.ErrForeign
	}
	member := where.Member{PID: e.PID, Role: where.Main, GPUs: []int{e.GPU}}
	unread := where.Unread{Members: []where.Member{member}, Obstacle: where.Explain(reason, e.UID.Value, o.host.Self())}
	return where.Job{User: e.User.Value, GPUs: member.GPUs, Unread: []where.Unread{unread}}
}

func (o *whereOptions) underPIDs(ctx context.Context, survey where.Survey) ([]where.Job, error) {
	for _, pid := range o.pids {
		_, err := o.host.Lookup(pid)
		if errors.Is(err, procinfo.ErrHidden) {
			obstacle := where.Explain(err, 0, o.host.Self())
			return nil, notDone("PID %d cannot be read: %s", pid, obstacle.Detail).try("run gpu where as its user, or with sudo")
		}
		if len(survey.Machine.Under(pid)) == 0 {
			return nil, notDone("there is no process %d", pid).try("`gpu where` alone finds the jobs on the cards")
		}
	}
	if len(o.pids) > 1 {
		return survey.Run(ctx, [][]int{survey.Machine.Under(o.pids...)}), nil
	}
	jobs := survey.Run(ctx, survey.Machine.JobsUnder(o.pids[0]))
	isAside := func(j where.Job) bool { return len(j.Groups)+len(j.GPUs) == 0 && j.Unread[0].Reason == where.NotPython }
	if asked := slices.DeleteFunc(slices.Clone(jobs), isAside); len(asked) > 0 {
		return asked, nil
	}
	return jobs, nil
}

func (o *whereOptions) opener() func(procinfo.Process) where.Source {
	if machine, simulated := o.host.(*demo.Machine); simulated {
		return func(p procinfo.Process) where.Source { return machine.Stacks(p) }
	}
	var reader pystack.Reader
	return func(p procinfo.Process) where.Source { return reader.Open(p) }
}

// resting is [where.Survey.Resting]. It takes more than one reading to believe either answer.
func (o *whereOptions) resting(ctx context.Context, gpus []int) map[int]bool {
	const interval, enough, patience = 200 * time.Millisecond, 5, 5 * time.Second
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	cards := slices.DeleteFunc(smi.Working(o.cards), func(c smi.Card) bool { return !slices.Contains(gpus, c.Index) })
	if len(cards) == 0 {
		return nil
	}
	readings, ticks := map[int][]float64{}, 0
	for tick := range o.client.Watch(ctx, smi.WatchOptions{Cards: cards, Interval: interval}) {
		for _, sample := range tick.Samples {
			if busy, known := sample.Get(smi.Utilization); known && sample.Index.Known {
				readings[sample.Index.Value] = append(readings[sample.Index.Value], busy)
			}
		}
		if ticks++; ticks == enough {
			break
		}
	}
	rests := map[int]bool{}
	for gpu, busy := range readings {
		if len(busy) > 1 && (slices.Max(busy) < track.Noise || slices.Min(busy) > 100-track.Noise) {
			rests[gpu] = busy[0] < track.Noise
		}
	}
	return rests
}
