package where

import (
	"cmp"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
)

// Group is the processes of one role that are at the same place.
type Group struct {
	Members []Member `json:"processes"`
	Place
	// Via is a frame that tells it from another group with the same place.
	Via *pystack.Frame `json:"via,omitempty"`
	// Still means that each was there at every look.
	Still bool `json:"still"`
	// Stopped means by a signal or a debugger.
	Stopped bool `json:"stopped"`
	// Apart marks the suspect, which is alone in its group.
	Apart bool `json:"apart"`
	// Stack is its first member's.
	Stack pystack.Stack `json:"stack"`
}

// Role is that of all its members.
func (g Group) Role() Role { return g.Members[0].Role }

// Suspect returns the process that stands apart, if one does.
func Suspect(groups []Group) (Member, bool) {
	for _, g := range groups {
		if g.Apart {
			return g.Members[0], true
		}
	}
	return Member{}, false
}

// WaitsForPeer reports whether some rank is inside a collective, or waits for its next batch.
func WaitsForPeer(groups []Group) bool {
	return slices.ContainsFunc(groups, func(g Group) bool { return g.Collective || g.Call == DataLoader })
}

// Groups puts together the processes of one job that were seen at the same place, and marks the
// suspect. That comes first, and then the other main processes. Those without a stack are in no group.
func Groups(processes []Process) []Group { return group(processes, Members(processes)) }

func group(processes []Process, members []Member) (groups []Group) {
	order := make([]int, len(processes))
	for i := range order {
		order[i] = i
	}
	roles := []Role{Main, Worker, Helper, Launcher}
	slices.SortFunc(order, func(i, j int) int {
		a, b := members[i], members[j]
		return cmp.Or(slices.Index(roles, a.Role)-slices.Index(roles, b.Role), a.Rank.Value-b.Rank.Value, a.PID-b.PID)
	})
	var peers []peer
	for _, i := range order {
		p, member := processes[i], members[i]
		stack := Trim(p.Stack)
		at := -1
		if len(stack) > 0 {
			at = slices.IndexFunc(groups, func(g Group) bool {
				return g.Role() == member.Role && g.Stopped == p.Stopped && samePlace(g.Stack, stack)
			})
			if at < 0 {
				at = len(groups)
				groups = append(groups, Group{Place: PlaceOf(stack), Stack: stack, Still: true, Stopped: p.Stopped})
			}
			groups[at].Members = append(groups[at].Members, member)
			groups[at].Still = groups[at].Still && p.Still
		}
		if member.Role == Main {
			peers = append(peers, peer{Process: p, rank: member.Rank, group: at})
		}
	}
	tellApart(groups)
	if suspect, found := findSuspect(peers, groups); found {
		apart := groups[suspect.group]
		apart.Apart = true
		groups = slices.Insert(slices.Delete(groups, suspect.group, suspect.group+1), 0, apart)
	}
	return groups
}

// route is the frames that make a place: all of the user's own, since a helper that is called from
// two lines is two places, and the innermost function. That one counts since ranks can part ways
// within a single call of a trainer, but not in a collective, where sender and receivers differ.
func route(stack pystack.Stack) pystack.Stack {
	place := PlaceOf(stack)
	frames := slices.DeleteFunc(slices.Clone(stack), func(f pystack.Frame) bool { return !IsOwn(f) })
	if len(stack) > 0 && !place.Collective {
		frames = append(frames, pystack.Frame{File: stack[0].File, Function: stack[0].Function})
	}
	return frames
}

func samePlace(a, b pystack.Stack) bool {
	return PlaceOf(a) == PlaceOf(b) && slices.Equal(route(a), route(b))
}

// tellApart gives Via to the groups that would otherwise read the same.
func tellApart(groups []Group) {
	for i, g := range groups {
		for j, twin := range groups {
			if i == j || g.Role() != twin.Role() || g.String() != twin.String() {
				continue
			}
			isOnlyHere := func(f pystack.Frame) bool { return !slices.Contains(twin.Stack, f) }
			at := slices.IndexFunc(g.Stack, func(f pystack.Frame) bool { return IsOwn(f) && isOnlyHere(f) })
			if at < 0 {
				at = slices.IndexFunc(g.Stack, isOnlyHere)
			}
			if at >= 0 {
				groups[i].Via = &g.Stack[at]
			}
		}
	}
}
