// Package cardstatus gives the answer of `gpu bound` for each card: live, from a saved log, or in a
// replay of one.
package cardstatus

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/smi"
)

// Status is the answer for one card.
type Status struct {
	Index    int               `json:"index"`
	UUID     string            `json:"uuid,omitempty"`
	Name     string            `json:"name,omitempty"`
	Host     string            `json:"host,omitempty"`
	Instance string            `json:"mig_instance,omitempty"`
	Label    card.Label        `json:"label"` // such as "GPU 0 on node2"; with the file, it tells the card from the others
	PIDs     []int             `json:"pids"`  // of its processes that can be seen
	Verdict  verdict.Verdict   `json:"verdict"`
	Basis    verdict.Basis     `json:"basis"`
	Flags    []verdict.Flag    `json:"flags"`
	Metrics  Metrics           `json:"metrics"`
	Evidence string            `json:"evidence"`
	Missing  []string          `json:"missing"`
	Advice   string            `json:"advice"`
	Time     verdict.TimeSplit `json:"time_pct"`

	MaxSpeedup smi.Optional[float64] `json:"max_speedup"`
	hostcause.Finding

	Differs   string `json:"differs,omitempty"` // how it stands out from the other busy cards
	Stale     bool   `json:"stale,omitempty"`
	Stuck     bool   `json:"counters_stuck,omitempty"`
	Unsteady  bool   `json:"unsteady,omitempty"` // the load started or stopped during the sample
	WarmingUp bool   `json:"-"`
	Detail    Detail `json:"-"`

	Trouble    string               `json:"trouble,omitempty"`    // a hang, a long spin or a lost card, which the advice then describes
	Standstill *watchdog.Standstill `json:"standstill,omitempty"` // the first two, on a live screen

	// The rest is set for a saved log, whose verdict is the commonest one while the card worked.
	NotUsedByJob bool              `json:"not_used_by_job,omitempty"`
	File         string            `json:"file,omitempty"`
	Run          smi.Optional[int] `json:"run,omitzero"` // as gpu analyze numbers them, if the logs have several
	Shares       []verdict.Share   `json:"verdicts,omitempty"`

	card      card.Card
	diagnosis verdict.Diagnosis
}

func (o *Options) newStatus(id smi.Identity, label card.Label, d *verdict.Diagnosis) Status {
	if id.Instance == "" {
		label.Index.Known = true // a lone card that nothing numbers is GPU 0
	}
	s := Status{
		Index:    id.Index.Value,
		UUID:     id.UUID,
		Name:     id.Name,
		Host:     id.Host,
		Instance: id.Instance,
		Label:    label,
		PIDs:     []int{},
		Verdict:  d.Verdict,
		Basis:    d.Basis,
		Flags:    append([]verdict.Flag{}, d.Flags...),
		Evidence: d.Evidence(),
		Missing:  d.Missing(),
		Advice:   d.Advice(),

		diagnosis: *d,
	}
	for _, column := range o.columns() {
		metric := Metric{Column: column}
		if mean := d.Cell.Mean(column.Field); mean.Known && (d.Basis == verdict.Counters || !column.Field.IsCounter()) {
			metric.Mean = smi.Some(math.Round(100*mean.Value) / 100)
		}
		s.Metrics = append(s.Metrics, metric)
	}
	if d.CountersAreStuck() {
		s.Stuck = true
		s.Missing[0] = "GPM counters, which read 0 while the card is busy"
	}
	return s
}

// HostSight is how far the host's side of a card can be known.
type HostSight int

// The kinds of [HostSight].
const (
	HostUnavailable HostSight = iota // this system has no way to measure it
	HostMeasured
	HostAsLogged
)

// ifUnseen is what to say of a waiting card whose track has no readings of the host.
func (sight HostSight) ifUnseen() (text, advice string) {
	switch sight {
	case HostMeasured:
		return "Its processes could not be seen, so the cause is not known.",
			"To learn the cause, run gpu where the job runs: on Linux, in the same container, as the job's user."
	case HostAsLogged:
		return "", "This log has no readings of the job's processes, so it does not show why it waits. gpu record can take them."
	}
	return "", ""
}

func (s *Status) smActive() float64 { return s.diagnosis.Mean.Get(verdict.SM).Value }

// explainTime says how the card's time divides, and why it waits if it does.
func (s *Status) explainTime(t *track.Track, sight HostSight) {
	d := &s.diagnosis
	s.Time = d.Split()
	busy := d.BusyShare()
	if !busy.Known {
		return
	}
	unseen, advice := sight.ifUnseen()
	finding := hostcause.Judge(t, d.Covered, unseen)
	hasWork := d.Verdict != verdict.Idle || d.Has(verdict.Stalled)
	if hasWork {
		s.MaxSpeedup = verdict.MaxSpeedup(busy)
	}
	keptBusy := finding.Sentence == ""
	hostSeen := finding.Evidence != nil
	if keptBusy || !hasWork && !hostSeen {
		return
	}
	s.Finding = finding
	s.Finding.Advice = cmp.Or(finding.Advice, advice)
	s.Advice = d.AdviceAfterWait()
	waitsOnly := d.Verdict == verdict.Starved || d.Verdict == verdict.Idle
	if waitsOnly && s.Finding.Advice != "" && !slices.ContainsFunc(d.Flags, verdict.Flag.IsFault) {
		s.Advice = s.Finding.Advice
	}
}

// noteTrouble puts it in the place of the advice, since there is no use in tuning such a run.
func (s *Status) noteTrouble(phrase, message string) {
	s.Trouble = phrase
	s.Advice = message
	s.Finding = hostcause.Finding{}
	s.Differs = ""
}

func (s *Status) noteStandstill(standstill *watchdog.Standstill) {
	phrase := spinningPhrase
	switch wasRead := len(standstill.Groups) > 0; {
	case standstill.Hung && wasRead:
		phrase = "in a job that has hung"
	case standstill.Hung:
		phrase = "in a job that probably hung"
	case wasRead:
		phrase = "in a job that makes no progress"
	}
	s.noteTrouble(phrase, standstill.Text)
	s.Standstill = standstill
}
