package report

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// TimeSplit says where a mean card's seconds went. They sum to the run's duration.
type TimeSplit struct {
	StartUp    float64 `json:"startup"`
	Working    float64 `json:"working"` // with a kernel resident
	Waiting    float64 `json:"waiting"` // without one during the work, or with the card held and no work on it
	Hung       float64 `json:"hung"`
	Tail       float64 `json:"tail"` // idle after the work, or until a card that came late joined it
	Unobserved float64 `json:"unobserved"`
	// TailHasBursts means that the tail is not idle, as when a vLLM served two short requests after its long warm-up.
	TailHasBursts bool `json:"-"`
}

func (r *Run) splitTime() *TimeSplit {
	if !r.Model.Timed || !r.hasUtilization() || r.Model.Interval > phases.Sparse {
		return nil
	}
	var all TimeSplit
	for _, c := range r.Cards {
		c.addTime(&all, 1/float64(len(r.Cards)))
	}
	for _, part := range []*float64{&all.StartUp, &all.Working, &all.Waiting, &all.Hung, &all.Tail, &all.Unobserved} {
		*part = rounded(*part)
	}
	return &all
}

func (r *Run) hasUtilization() bool {
	return slices.ContainsFunc(r.Cards, func(c *Card) bool { return c.All.Mean(track.Busy).Known })
}

// addTime adds a share of each of the card's seconds to the part that it belongs to.
func (c *Card) addTime(t *TimeSplit, share float64) {
	add := func(part *float64, w track.Window) {
		unobserved := c.unobserved(w)
		*part += share * (w.Seconds() - unobserved)
		t.Unobserved += share * unobserved
	}
	model := c.run.Model
	work := model.Phase(phases.Work)
	add(&t.StartUp, model.Phase(phases.StartUp))
	if c.Work == nil {
		add(&t.Waiting, work)
	} else {
		before := &t.Tail
		for _, spell := range c.Spells {
			add(before, track.Window{From: work.From, To: spell.From})
			add(&t.Waiting, spell.Window)
			work.From = spell.To
			before = &t.StartUp // of a restart
		}
		add(&t.Tail, track.Window{From: c.Work.To, To: work.To})
		t.Waiting -= share * c.Work.KernelSeconds()
		t.Working += share * c.Work.KernelSeconds()
	}
	add(&t.Waiting, model.Phase(phases.Wait))
	add(&t.Hung, model.Phase(phases.Hung))
	add(&t.Tail, model.Phase(phases.Tail))
	tail := c.Track.Sum(model.Phase(phases.Tail))
	t.TailHasBursts = t.TailHasBursts || tail.KernelSeconds() >= max(2, tail.Seconds()*track.Noise/100)
}

// unobserved is the seconds of a window that have no readings. Logs begin and end a little apart,
// which hides nothing, and neither does the time after a command that ended well.
func (c *Card) unobserved(w track.Window) float64 {
	model := c.run.Model
	expected := model.Window
	if c.Whole.From-expected.From <= model.Slack() {
		expected.From = max(expected.From, c.Whole.From)
	}
	if expected.To-c.Whole.To <= model.Slack() || c.Log.Exit == smi.Some(0) && c.Log.Span.To-c.Whole.To <= model.Slack() {
		expected.To = min(expected.To, c.Whole.To)
	}
	return c.Track.Sum(w.Within(expected)).In[track.Unobserved]
}
