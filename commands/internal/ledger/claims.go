package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// Party is a call of `gpu run` or `gpu free --pick`.
type Party struct {
	User      smi.Optional[string]    `json:"user"`
	UID       smi.Optional[uint32]    `json:"uid"`
	PID       smi.Optional[int]       `json:"pid"` // unknown for one in another container
	Since     smi.Optional[time.Time] `json:"since"`
	Suspended bool                    `json:"suspended,omitempty"`
}

// Name returns the user's name, or says that there is none.
func (p Party) Name() string { return cmp.Or(p.User.Value, Hidden.Label()) }

// Claim is a party's hold on a card.
type Claim struct {
	Party
	// IdleFor is for how many seconds the card has done no work under the claim.
	IdleFor smi.Optional[float64] `json:"idle_s"`
	// Picked means that the card is held for a job that has yet to start.
	Picked bool `json:"picked,omitempty"`
	// Encloses means that the card is claimed for the job that gpu itself runs in.
	Encloses bool `json:"-"`
}

// Waiter is a party in the line for cards.
type Waiter struct {
	Party
	Count int   `json:"gpu_count"`
	GPUs  []int `json:"gpus"` // those of the chosen cards that it could use
	// Kept has the UUIDs of the free cards that it keeps from those behind it.
	Kept []string `json:"-"`
}

// Claims is who has claimed the cards, and who waits for them.
type Claims struct {
	ByUUID  map[string]Claim
	Waiting []Waiter // in order of arrival
	Err     error    // why some may be missing
}

// NoteClaims enters the claims, and leaves it to [Ledger.HonourClaims] to count them against the cards.
func (l *Ledger) NoteClaims(claims Claims) {
	if claims.Err != nil {
		l.warnf("a card that is shown as free may be claimed: %v", claims.Err)
	}
	var parties []*Party
	for i := range l.GPUs {
		if claim, claimed := claims.ByUUID[l.GPUs[i].UUID]; claimed {
			l.GPUs[i].Claim = &claim
			parties = append(parties, &claim.Party)
		}
	}
	l.Waiting = claims.Waiting
	for i := range l.Waiting {
		parties = append(parties, &l.Waiting[i].Party)
	}
	if len(parties) == 0 {
		return
	}
	var uids []uint32
	for _, p := range parties {
		uids = append(uids, p.UID.Value)
	}
	names := l.host.UserNames(uids)
	for _, p := range parties {
		p.User = smi.Some(names[p.UID.Value])
	}
	for i, g := range l.GPUs {
		if at := slices.IndexFunc(l.Waiting, func(w Waiter) bool { return slices.Contains(w.Kept, g.UUID) }); at >= 0 {
			l.GPUs[i].KeptFor = l.Waiting[at].Name()
		}
	}
}

// HonourClaims makes a claimed card not free.
func (l *Ledger) HonourClaims() {
	for i := range l.GPUs {
		if g := &l.GPUs[i]; g.Free && g.Claim != nil {
			g.Free = false
			g.Reason = "it is claimed by " + g.Claim.Name()
			g.OnlyClaimed = true
		}
	}
}

// IsWaiter reports a process in the line for cards.
func (l *Ledger) IsWaiter(pid int) bool {
	return slices.ContainsFunc(l.Waiting, func(w Waiter) bool { return w.PID == smi.Some(pid) })
}

// ClaimedBy returns the chosen cards that a process has claimed.
func (l *Ledger) ClaimedBy(pid int) []GPU {
	return slices.DeleteFunc(slices.Clone(l.GPUs), func(g GPU) bool { return g.Claim == nil || g.Claim.PID != smi.Some(pid) })
}
