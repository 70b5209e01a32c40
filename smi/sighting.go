package smi

import (
	"cmp"
	"slices"
	"unique"
)

// Role is what a thread was to its job when it was sighted.
type Role string

// The roles. Each round of sightings has one of the main thread, and one of a worker if there are any.
const (
	RoleMain     Role = "main"     // the thread that drives the card
	RoleAwaiting Role = "awaiting" // the same, while it waits for its workers
	RoleWorker   Role = "worker"
	RoleIdle     Role = "idle"    // a worker that waits for something to do
	RoleRestart  Role = "restart" // no thread, but new workers that have replaced the old ones
)

// Frame is a call in a Python stack. The job chose its names: clean them before printing.
type Frame struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function"`
}

// Spot is a line of Python at which a thread was, or only its role.
type Spot struct {
	Role Role
	Frame
	Call string // the library's function that the line was in, if that is known
}

// Sighting says how often a job was seen at a spot since the sample before. The spot is interned,
// since a run has few of them and many sightings.
type Sighting struct {
	Spot  unique.Handle[Spot]
	Times int
}

// Sight returns some sightings at a spot.
func Sight(spot Spot, times int) Sighting { return Sighting{unique.Make(spot), times} }

// Sightings has each spot once.
type Sightings []Sighting

// Add counts more sightings, in place.
func (s Sightings) Add(more ...Sighting) Sightings {
	for _, one := range more {
		if at := slices.IndexFunc(s, func(known Sighting) bool { return known.Spot == one.Spot }); at >= 0 {
			s[at].Times += one.Times
		} else {
			s = append(s, one)
		}
	}
	return s
}

// Commonest returns a copy that has the lines of so many spots, and only the roles of the others.
func (s Sightings) Commonest(most int) Sightings {
	if len(s) <= most {
		return slices.Clone(s)
	}
	sorted := slices.SortedStableFunc(slices.Values(s), func(a, b Sighting) int { return cmp.Compare(b.Times, a.Times) })
	kept := Sightings(slices.Clone(sorted[:most]))
	for _, rare := range sorted[most:] {
		kept = kept.Add(Sight(Spot{Role: rare.Spot.Value().Role}, rare.Times))
	}
	return kept
}
