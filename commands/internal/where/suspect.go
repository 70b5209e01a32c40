package where

import (
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// peer is a main process.
type peer struct {
	Process
	rank  smi.Optional[int]
	group int // its position, or -1 if it could not be read
}

// findSuspect names a process only when all were read and all stand still: a healthy job's ranks
// are at different places at any one moment.
func findSuspect(peers []peer, groups []Group) (peer, bool) {
	if len(peers) < 2 || slices.ContainsFunc(peers, func(p peer) bool { return p.group < 0 || !p.Still }) {
		return peer{}, false
	}
	for i, p := range peers {
		others := slices.Delete(slices.Clone(peers), i, i+1)
		if standsApart(p, others, groups) {
			return p, true
		}
	}
	return peer{}, false
}

func standsApart(p peer, others []peer, groups []Group) bool {
	// NCCL keeps the card of a waiting rank busy, wherever its Python has got to.
	if len(groups[p.group].Members) > 1 || p.Rests == smi.Some(false) {
		return false
	}
	waiting := 0
	for _, other := range others {
		if groups[other.group].Collective {
			waiting++
		}
	}
	isWaiting := groups[p.group].Collective
	rests := p.Rests == smi.Some(true)
	restsAlone := rests && !slices.ContainsFunc(others, func(other peer) bool { return other.Rests != smi.Some(false) })
	// Otherwise it may wait, at a line of its own, for a rank that we do not see.
	isWhole := p.WorldSize <= len(others)+1 && !slices.ContainsFunc(others, func(other peer) bool { return p.rank.Known && other.rank == p.rank })
	switch {
	case !isWaiting && waiting == len(others):
		return isWhole || rests
	case isWaiting && waiting == 0:
		return false // it may only have got there first
	case !p.rank.Known && !p.passes("_wrap", "torch/multiprocessing/spawn.py"):
		return false // nothing shows that they work in step
	case len(others) == 1, !isWhole:
		return restsAlone
	}
	return len(groups[others[0].group].Members) == len(others) && (rests || len(p.GPUs) == 0)
}
