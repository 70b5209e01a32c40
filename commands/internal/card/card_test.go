package card

import (
	"fmt"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func TestLabelsTellCardsApart(t *testing.T) {
	card := func(host, file string) Card {
		return Card{Identity: smi.Identity{Index: smi.Some(0), Host: host}, File: file}
	}
	for want, cards := range map[string][]Card{
		"[GPU 0]":                             {card("a", "x.log")},
		"[GPU 0 on a GPU 0 on b]":             {card("a", "x.log"), card("b", "y.log")},
		"[GPU 0 of x.log GPU 0 of y.log]":     {card("", "a/x.log"), card("", "a/y.log")},
		"[GPU 0 of a/x.log GPU 0 of b/x.log]": {card("", "a/x.log"), card("", "b/x.log")},
	} {
		if got := fmt.Sprint(Labels(cards)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNamesAreFolded(t *testing.T) {
	on := func(host string, index int, ranks ...int) Card {
		return Card{Identity: smi.Identity{Index: smi.Some(index), Host: host}, Ranks: ranks}
	}
	for want, cards := range map[string][]Card{
		"the GPU":                      {{}},
		"GPU 3 (ranks 0,1)":            {on("a", 3, 0, 1)},
		"GPUs 1,2":                     {on("a", 1, 0), on("a", 2, 0)},
		"GPUs 0-2,7":                   {on("a", 7), on("a", 0), on("a", 1), on("a", 2)},
		"GPUs 0,1 on a and GPU 0 on b": {on("a", 0), on("a", 1), on("b", 0)},
		"the GPUs of ranks 0,1,8":      {on("a", 0, 0), on("a", 1, 1), on("b", 0, 8)},
	} {
		if got := Name(Labels(cards)...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
