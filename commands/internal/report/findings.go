package report

import (
	"cmp"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Severity is how much a finding matters.
type Severity string

// The severities.
const (
	Error   Severity = "error"   // the run, or a card, went wrong
	Warning Severity = "warning" // the run wasted the card, or is at risk
	Note    Severity = "note"    // worth knowing, and no fault
)

func (s Severity) rank() int { return slices.Index([]Severity{Error, Warning, Note}, s) }

func worseFirst(a, b Severity) int { return cmp.Compare(a.rank(), b.rank()) }

// ID is the kind of a finding.
type ID string

// The kinds of finding.
const (
	Hang             ID = "hang"
	Failure          ID = "failed"
	Restarted        ID = "restarted"
	StoppedEarly     ID = "stopped_early"
	ReadingsLost     ID = "readings_lost"
	HardwareSlowdown ID = "hardware_slowdown"
	CutOff           ID = "cut_off"
	TooShort         ID = "too_short"
	NoJob            ID = "no_job"
	Spinning         ID = "spinning"
	NeverWorked      ID = "never_worked"
	SharedCard       ID = "shared_card"
	NearOOM          ID = "near_oom"
	MemoryGrowth     ID = "memory_growth"
	HostMemoryGrowth ID = "host_memory_growth"
	Straggler        ID = "straggler"
	LowUtilization   ID = "low_utilization"
	Stalls           ID = "stalls"
	SlowStartUp      ID = "slow_startup"
	IdleTail         ID = "idle_tail"
	Throttling       ID = "throttling"
	Temperature      ID = "temperature"
	Gaps             ID = "gaps"
	StartUpPeak      ID = "startup_peak"
	Oversized        ID = "oversized"
)

// Finding is something wrong with a run or one of its cards, with its numbers.
type Finding struct {
	ID       ID                `json:"id"`
	Severity Severity          `json:"severity"`
	Run      int               `json:"run"`
	At       Figure            `json:"at_s"` // from the start of the run
	GPU      smi.Optional[int] `json:"gpu"`
	Rank     smi.Optional[int] `json:"rank"`
	Host     string            `json:"host,omitempty"`
	File     string            `json:"file"`
	Message  string            `json:"message"`

	claim *claim
}

// claim is what a rule has to say. Of a card, its brief lacks the subject and is in the past tense,
// so that it fits one card or many.
type claim struct {
	id       ID
	severity Severity
	at       float64 // on the run's axis
	weight   float64 // among like claims, the largest is the worst
	brief    string  // without figures: "stopped early"
	figures  string  // what follows the brief, with its own separator
	advice   string  // only where the log shows a cause, or there is a next step

	// account, if there is one, stands in the message for the brief and the figures.
	account string

	card *Card             // a claim about the whole run may point to one
	rank smi.Optional[int] // and to a rank, which may have none
	// wholeRun marks a claim whose brief has its own subject.
	wholeRun bool
}

func (c *claim) message(subject string) string {
	if c.account != "" {
		return words.Sentences(c.account, c.advice)
	}
	if c.wholeRun {
		return words.Sentences(words.Capital(c.brief)+c.figures+".", c.advice)
	}
	return words.Sentences(words.Capital(subject), c.brief+c.figures+".", c.advice)
}

// leastSamples is how many it takes to say anything of a card. Fewer are a few snapshots.
const leastSamples = 5

// find lists what is wrong with the run. Within a severity, the order here is the report's.
func (r *Run) find() (findings []Finding) {
	add := func(c *claim) {
		if c != nil {
			findings = append(findings, r.newFinding(c))
		}
	}
	apply := func(cards []*Card, rules ...func(*Card) *claim) {
		for _, rule := range rules {
			for _, card := range cards {
				if c := rule(card); c != nil {
					c.card = card
					add(c)
				}
			}
		}
	}
	// A fault of the hardware matters on an empty card too.
	counted := slices.DeleteFunc(slices.Concat(r.Cards, r.Others), func(c *Card) bool { return !c.Counted })
	judged := slices.DeleteFunc(slices.Clone(r.Cards), func(c *Card) bool { return !r.hasEvidence(c) })

	add(r.withGlimpse(r.hang()))
	add(r.failure())
	add(r.restarted())
	apply(r.Cards, r.stoppedEarly)
	apply(counted, r.readingsLost, r.hardwareSlowdown)
	add(r.cutOffClaim())
	add(r.tooShort())
	add(r.noJob())
	add(r.spinning())
	apply(judged, r.sharedCard, r.nearOOM, r.memoryGrowth)
	add(r.hostMemoryGrowth())
	// A hang or a long spin explains how busy each card was.
	if r.Outcome != Hung && r.spinning() == nil {
		apply(judged, r.neverWorked)
		for _, c := range r.waiting(judged) {
			add(c)
		}
		apply(judged, r.slowStartUp, r.idleTail)
	}
	apply(judged, r.throttling, r.gaps, r.startUpPeak, r.oversized)
	slices.SortStableFunc(findings, func(a, b Finding) int { return worseFirst(a.Severity, b.Severity) })
	return findings
}

func (r *Run) newFinding(c *claim) Finding {
	f := Finding{
		ID:       c.id,
		Severity: c.severity,
		Run:      r.position,
		At:       r.seconds(max(c.at-r.Model.From, 0)),
		File:     r.Files[0],
		Message:  c.message("the job"),
		claim:    c,
	}
	if len(r.Hosts) == 1 {
		f.Host = r.Hosts[0]
	}
	if c.card != nil {
		f.GPU = c.card.Index
		f.Rank = c.card.Rank()
		f.Host = c.card.Host
		f.File = c.card.File
		f.Message = c.message(NameCards(c.card))
	}
	f.Rank = cmp.Or(c.rank, f.Rank)
	return f
}

// Has reports whether the run has a finding of a kind.
func (r *Run) Has(id ID) bool { return r.has(id, Note) }

func (r *Run) has(id ID, least Severity) bool {
	return slices.ContainsFunc(r.findings, func(f Finding) bool { return f.ID == id && f.Severity.rank() <= least.rank() })
}

// Folded is the like findings of one run, in one line that names the cards.
type Folded struct {
	ID       ID
	Severity Severity
	Run      int
	At       Figure // the earliest, from the start of the run
	Message  string
	Cards    []*Card // the worst first; none for some findings about the whole run

	brief string
}

func fold(findings []Finding) (folded []Folded) {
	type kind struct {
		id       ID
		severity Severity
		brief    string
	}
	var order []kind
	like := map[kind][]Finding{}
	for _, f := range findings {
		k := kind{f.ID, f.Severity, f.claim.brief}
		if like[k] == nil {
			order = append(order, k)
		}
		like[k] = append(like[k], f)
	}
	for _, k := range order {
		folded = append(folded, foldLike(like[k]))
	}
	return folded
}

func foldLike(like []Finding) Folded {
	slices.SortStableFunc(like, func(a, b Finding) int { return cmp.Compare(b.claim.weight, a.claim.weight) })
	first := like[0]
	worst := *first.claim
	f := Folded{ID: first.ID, Severity: first.Severity, Run: first.Run, At: first.At, Message: first.Message, brief: worst.brief}
	same := true
	for _, finding := range like {
		if finding.claim.card != nil {
			f.Cards = append(f.Cards, finding.claim.card)
		}
		same = same && finding.claim.figures == worst.figures
		f.At.Value = min(f.At.Value, finding.At.Value)
	}
	if worst.wholeRun {
		return f
	}
	names := NameCards(f.Cards...)
	f.brief = names + " " + worst.brief
	switch {
	case len(like) == 1:
	case same:
		f.Message = worst.message(names + " each")
	default:
		worst.figures = ", most of all " + NameCards(worst.card) + worst.figures
		f.Message = worst.message(names)
	}
	return f
}
