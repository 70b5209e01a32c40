package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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

// Finding is something wrong with a run or one of its cards, with its numbers and a next step.
type Finding struct {
	ID       string            `json:"id"`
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

// claim is what a rule has to say. For a card, its sentences lack their subject and are in the past
// tense, so that they fit one card or many.
type claim struct {
	severity Severity
	at       float64 // from the start of the run
	weight   float64 // among like claims, the largest is the worst
	brief    string  // without figures: "stopped early"
	detail   string
	advice   string

	card *GPU // a claim about the whole run may point to one
	// wholeRun marks a claim whose sentences have their own subject.
	wholeRun bool
}

// rule looks at one card, and returns nil if it has nothing to say.
type rule struct {
	id    string
	check func(*GPU) *claim
}

// findings lists what is wrong with the run. Within a severity, the order here is the report's.
func (r *Run) findings(position int) []Finding {
	var findings []Finding
	add := func(id string, c *claim) {
		if c != nil {
			findings = append(findings, r.newFinding(id, position, c))
		}
	}
	apply := func(gpus []*GPU, rules ...rule) {
		for _, rule := range rules {
			for _, g := range gpus {
				if c := rule.check(g); c != nil {
					c.card = g
					add(rule.id, c)
				}
			}
		}
	}
	job := r.comparePeers()
	// A fault of the hardware matters on an empty card too.
	counted := slices.DeleteFunc(slices.Concat(r.Cards, r.Others), func(g *GPU) bool { return !g.Counted })
	judged := slices.DeleteFunc(slices.Clone(r.Cards), func(g *GPU) bool { return !g.hasEvidence() })

	add("hang", r.hangClaim())
	add("failed", r.failureClaim())
	apply(r.Cards, rule{"stopped_early", job.stoppedEarly})
	apply(counted, rule{"readings_lost", r.readingsLost}, rule{"hardware_slowdown", r.hardwareSlowdown})
	add("cut_off", r.cutOffClaim())
	add("too_short", r.tooShortClaim())
	add("no_job", r.noJobClaim())
	apply(judged,
		rule{"never_worked", job.neverWorked},
		rule{"shared_card", r.sharedCard},
		rule{"near_oom", r.nearOOM},
		rule{"memory_growth", r.memoryGrowth},
		rule{"spinning", r.spinning},
		rule{"straggler", job.straggler},
		rule{"low_utilization", r.lowUtilization},
		rule{"stalls", r.stalls},
		rule{"slow_startup", r.slowStartUp},
		rule{"idle_tail", job.idleTail},
		rule{"throttling", r.throttling},
		rule{"temperature", r.temperature},
		rule{"gaps", r.gaps},
		rule{"several_jobs", r.severalJobs},
		rule{"startup_peak", r.startUpPeak},
		rule{"oversized", r.oversized},
	)
	slices.SortStableFunc(findings, func(a, b Finding) int { return worseFirst(a.Severity, b.Severity) })
	return findings
}

func (r *Run) newFinding(id string, position int, c *claim) Finding {
	f := Finding{
		ID:       id,
		Severity: c.severity,
		Run:      position,
		At:       figureIf(r.Duration.Known, rounded(max(c.at, 0))),
		File:     r.Files[0],
		Message:  sentences(c.detail+".", c.advice),
		claim:    c,
	}
	if len(r.Hosts) == 1 {
		f.Host = r.Hosts[0]
	}
	if g := c.card; g != nil {
		f.GPU = g.Index
		f.Rank = g.Rank
		f.Host = g.Host
		f.File = g.File
	}
	if !c.wholeRun {
		f.Message = capital(NameCards([]*GPU{c.card})) + " " + f.Message
	}
	return f
}

func sentences(parts ...string) string { return strings.TrimSpace(strings.Join(parts, " ")) }

// capital is for our own words, which begin with an ASCII letter.
func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// when says at which point of the run something happened: "at 10m00s".
func (r *Run) when(at float64) string {
	if !r.Duration.Known {
		return fmt.Sprintf("at sample %.0f", at+1)
	}
	return "at " + r.timeText(max(at, 0)) // a card's fault can begin before its job came
}

// whenByTheClock adds the time to look for in the job's output or the system's log.
func (r *Run) whenByTheClock(at float64) string {
	if clock := r.clockAt(max(at, 0)); clock != "" {
		return r.when(at) + " (" + clock + ")"
	}
	return r.when(at)
}

// from says from which point on something held: "from 10m00s on".
func (r *Run) from(at float64) string {
	if at < 0.5 {
		return "from the start"
	}
	if !r.Duration.Known {
		return fmt.Sprintf("from sample %.0f on", at+1)
	}
	return "from " + r.timeText(at) + " on"
}
