package commands

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// visibleCards returns those of the machine's cards that CUDA would show to a program that we
// started, in the variable's order, or all of them if it is not set. It is an error if that is no
// card or only part of one, or if we cannot tell which cards the numbers stand for.
func visibleCards(cards []smi.Card) (visible []smi.Card, err error) {
	value, isSet := os.LookupEnv(smi.VisibleDevices)
	if !isSet {
		return cards, nil
	}
	setting := fmt.Sprintf("%s=%q", smi.VisibleDevices, value)
	highest := -1
	for _, name := range splitLists([]string{value}) {
		number, err := strconv.Atoi(name)
		matches := slices.DeleteFunc(slices.Clone(cards), func(card smi.Card) bool {
			isPrefix := strings.HasPrefix(name, "GPU-") && strings.HasPrefix(strings.ToLower(card.UUID), strings.ToLower(name))
			return !isPrefix && (err != nil || card.Index != number)
		})
		if strings.HasPrefix(name, "MIG-") || len(matches) == 1 && matches[0].MIG {
			return nil, fmt.Errorf("%s gives a MIG instance, which is only part of a card", setting)
		}
		if len(matches) != 1 {
			break // CUDA ignores everything from the first entry that names no single card
		}
		if err == nil {
			highest = max(highest, number)
		}
		if !slices.ContainsFunc(visible, func(card smi.Card) bool { return card.Index == matches[0].Index }) {
			visible = append(visible, matches[0])
		}
	}
	if len(visible) == 0 {
		return nil, fmt.Errorf("%s gives none of this machine's cards", setting)
	}
	if doubt := numberingDoubt(cards, highest); doubt != "" && len(visible) < len(cards) {
		return nil, fmt.Errorf("the numbers in %s may not be nvidia-smi's, since %s", setting, doubt)
	}
	return visible, nil
}

// numberingDoubt says why CUDA may not count up to a number as nvidia-smi does, which goes by bus.
func numberingDoubt(cards []smi.Card, number int) string {
	if number < 0 {
		return ""
	}
	byBus := os.Getenv("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
	for _, card := range cards {
		switch {
		case card.Fault != "" && card.Index <= number:
			return fmt.Sprintf("CUDA may not count GPU %d, which cannot be read", card.Index)
		case card.MIG:
			return fmt.Sprintf("GPU %d is in MIG mode", card.Index)
		case card.Fault == "" && !byBus && card.Name != smi.Working(cards)[0].Name:
			return "the cards are of different models and CUDA counts the fastest first"
		}
	}
	return ""
}
