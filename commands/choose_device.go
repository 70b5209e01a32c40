package commands

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

const deviceFilePrefix = "/dev/nvidia"

func isDeviceFile(name string) bool { return strings.HasPrefix(name, deviceFilePrefix) }

// resolveDeviceFiles replaces each card that is named as /dev/nvidiaN with its index. N is the
// card's minor number, which need not be its index.
func (a *App) resolveDeviceFiles(ctx context.Context) error {
	names := splitLists(a.gpus)
	if !slices.ContainsFunc(names, isDeviceFile) {
		return nil
	}
	cards, err := a.client.Cards(ctx)
	if err != nil {
		return err
	}
	minors, err := a.client.Minors(ctx, cards)
	if err != nil {
		return err
	}
	a.gpus = nil
	for _, name := range names {
		if !isDeviceFile(name) {
			a.gpus = append(a.gpus, name)
			continue
		}
		indexes := cardsWithFile(name, cards, minors)
		if len(indexes) == 0 {
			return wrongCall("there is no GPU %s", name).try(describeDeviceFiles(cards, minors))
		}
		a.gpus = append(a.gpus, indexes...)
	}
	return nil
}

// cardsWithFile returns the index of the card that has this device file. A card that cannot be
// read does not tell its file, so a file that no other card has stands for all such cards.
func cardsWithFile(file string, cards []smi.Card, minors map[int]int) []string {
	var faulty []string
	for _, card := range cards {
		minor, known := minors[card.Index]
		if known && deviceFile(minor) == file {
			return []string{strconv.Itoa(card.Index)}
		}
		if card.Fault != "" {
			faulty = append(faulty, strconv.Itoa(card.Index))
		}
	}
	return faulty
}

func deviceFile(minor int) string { return deviceFilePrefix + strconv.Itoa(minor) }

func describeDeviceFiles(cards []smi.Card, minors map[int]int) string {
	var files []string
	for _, card := range cards {
		if minor, known := minors[card.Index]; known {
			files = append(files, deviceFile(minor))
		}
	}
	if len(files) == 0 {
		return "this machine's cards have no device files; name them by index or UUID"
	}
	return "this machine has " + strings.Join(files, ", ")
}
