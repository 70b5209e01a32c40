package smi

import (
	"context"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// kernelCards is where the Linux driver describes each card, in a folder named after its bus id.
const kernelCards = "/proc/driver/nvidia/gpus"

// Minors returns, by card index, the N of each card's /dev/nvidiaN, which need not be its index.
// A card that has none is left out.
//
// nvidia-smi gives these only in its slowest report, so the driver's own files are tried first.
func (c *Client) Minors(ctx context.Context, cards []Card) (map[int]int, error) {
	working := Working(cards)
	if c.Simulate == nil {
		minors := kernelMinors(os.DirFS(kernelCards), working)
		if len(minors) == len(working) {
			return minors, nil
		}
	}
	r, err := c.report(ctx, working)
	if err != nil {
		return nil, err
	}
	minors := map[int]int{}
	for _, gpu := range r.GPUs {
		if minor, err := strconv.Atoi(gpu.Minor); err == nil {
			minors[indexOfBus(cards, gpu.BusID)] = minor
		}
	}
	return minors, nil
}

// kernelMinors matches the driver's descriptions to the cards by UUID.
func kernelMinors(folder fs.FS, cards []Card) map[int]int {
	minors := map[int]int{}
	paths, _ := fs.Glob(folder, "*/information")
	for _, path := range paths {
		text, _ := fs.ReadFile(folder, path)
		uuid := informationValue(string(text), "GPU UUID")
		minor, err := strconv.Atoi(informationValue(string(text), "Device Minor"))
		for _, card := range cards {
			if err == nil && uuid != "" && card.UUID == uuid {
				minors[card.Index] = minor
			}
		}
	}
	return minors
}

// kernelUUID is for a card that nvidia-smi cannot open, and so names by its bus id alone. It is
// empty unless the driver remembers the card: for one that never started, it writes question marks.
func kernelUUID(folder fs.FS, busID string) string {
	text, _ := fs.ReadFile(folder, strings.ToLower(busID)+"/information")
	uuid := informationValue(string(text), "GPU UUID")
	if strings.Contains(uuid, "?") {
		return ""
	}
	return uuid
}

func informationValue(text, key string) string {
	_, rest, _ := strings.Cut(text, key+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
