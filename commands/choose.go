package commands

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// checkGPUs refuses an empty name, which an unset shell variable would turn into "every card".
func checkGPUs(lists []string) error {
	for _, name := range splitLists(lists) {
		if name == "" {
			return wrongCall("a GPU argument is empty").try("is a shell variable unset? Name no GPU at all to mean every card")
		}
	}
	return nil
}

func splitLists(lists []string) (names []string) {
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

func parseRange(name string) (first, last int, ok bool) {
	from, to, isRange := strings.Cut(name, "-")
	if !isRange {
		to = from
	}
	a, errA := strconv.ParseUint(from, 10, 16)
	b, errB := strconv.ParseUint(to, 10, 16)
	return int(a), int(b), errA == nil && errB == nil && a <= b
}

// matchesCard reports whether a name, which may be a range, takes in the card. One that its log does
// not number is GPU 0.
func matchesCard(name string, card smi.Identity) bool {
	if first, last, ok := parseRange(name); ok {
		return first <= card.Index.Value && card.Index.Value <= last
	}
	return strings.EqualFold(name, card.UUID) || card.BusID != "" && shortBus(name) == shortBus(card.BusID)
}

// shortBus drops a zero domain, which is written with eight digits, four or none.
func shortBus(id string) string {
	id = strings.ToLower(id)
	if strings.Count(id, ":") == 2 {
		id = strings.TrimPrefix(strings.TrimLeft(id, "0"), ":")
	}
	return id
}

// named reports whether the lists take in the card. No list at all takes in every card.
func named(lists []string, card smi.Identity) bool {
	return len(lists) == 0 || slices.ContainsFunc(splitLists(lists), func(name string) bool { return matchesCard(name, card) })
}

// checkNamed makes sure that everything named exists, where nvidia-smi would silently drop it.
// The owner begins the hint, as in "this machine has".
func checkNamed(lists []string, cards []smi.Identity, owner string) error {
	indexes := indexesOf(cards)
	for _, name := range splitLists(lists) {
		first, last, isRange := parseRange(name)
		for index := first; isRange && index <= last; index++ {
			if !slices.Contains(indexes, index) {
				return noSuchGPU(strconv.Itoa(index), owner, indexes)
			}
		}
		if !slices.ContainsFunc(cards, func(card smi.Identity) bool { return matchesCard(name, card) }) {
			return noSuchGPU(name, owner, indexes)
		}
	}
	return nil
}

func indexesOf(cards []smi.Identity) (indexes []int) {
	for _, card := range cards {
		indexes = append(indexes, card.Index.Value)
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

func noSuchGPU(name, owner string, indexes []int) error {
	hint := owner + " GPUs " + words.Ranges(indexes)
	if len(indexes) == 1 {
		hint = owner + " only GPU " + words.Ranges(indexes)
	}
	return wrongCall("there is no GPU %s", name).try(hint)
}

// pickCards returns the named cards, whether or not they work.
func pickCards(lists []string, cards []smi.Card) (chosen []smi.Card, err error) {
	identities := make([]smi.Identity, len(cards))
	for i, card := range cards {
		identities[i] = card.Identity()
		if named(lists, identities[i]) {
			chosen = append(chosen, card)
		}
	}
	return chosen, checkNamed(lists, identities, "this machine has")
}

// chooser picks the named cards. Naming only cards that cannot be read is their error.
func chooser(lists []string) ledger.Chooser {
	return func(cards []smi.Card) ([]smi.Card, error) {
		chosen, err := pickCards(lists, cards)
		if err != nil {
			return nil, err
		}
		if len(smi.Working(chosen)) == 0 {
			return nil, chosen[0].Err()
		}
		return chosen, nil
	}
}

func (a *App) userIDs(users []string) (uids []uint32, err error) {
	for _, name := range splitLists(users) {
		uid, ok := a.host.UserID(name)
		if !ok {
			return nil, wrongCall("there is no user %q", name).try("`gpu users` lists those who are on a GPU; a UID works too")
		}
		uids = append(uids, uid)
	}
	return uids, nil
}
