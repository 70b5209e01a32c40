package commands

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func TestVisibleCards(t *testing.T) {
	mixed := func(cards []smi.Card) { cards[2].Name = "T4" }
	lost := func(cards []smi.Card) { cards[1] = smi.Card{Index: 1, Fault: "Unknown Error"} }
	mig := func(cards []smi.Card) { cards[1].MIG = true }
	for _, c := range []struct {
		value, order string
		change       func([]smi.Card)
		want         string // the indices, or a part of the error
	}{
		{value: "unset", change: mixed, want: "[0 1 2]"},
		{value: "1", want: "[1]"},
		{value: "2, 0,2", want: "[2 0]"},
		{value: "0,2,-1,1", want: "[0 2]"},
		{value: "1,7,0", want: "[1]"},
		{value: "1,", want: "[1]"},
		{value: "GPU-ab12,GPU-C", want: "[0 2]"},
		{value: "GPU-ab", want: "none of"},
		{value: "", want: "none of"},
		{value: "-1", want: "none of"},
		{value: "0-2", want: "none of"},
		{value: "NoDevFiles", want: "none of"},
		{value: "MIG-a0000040-1111", want: "MIG instance"},
		{value: "MIG-GPU-ab34-2/1/0", want: "MIG instance"},
		{value: "1", change: mig, want: "MIG instance"},
		{value: "2", change: mig, want: "MIG mode"},
		{value: "1", change: mixed, want: "different models"},
		{value: "1", change: mixed, order: "FASTEST_FIRST", want: "different models"},
		{value: "1", change: mixed, order: "PCI_BUS_ID", want: "[1]"},
		{value: "GPU-ab34", change: mixed, want: "[1]"},
		{value: "0,1,2", change: mixed, want: "[0 1 2]"},
		{value: "0", change: lost, want: "[0]"},
		{value: "2", change: lost, order: "PCI_BUS_ID", want: "cannot be read"},
	} {
		t.Setenv("CUDA_DEVICE_ORDER", c.order)
		t.Setenv(smi.VisibleDevices, c.value)
		if c.value == "unset" {
			_ = os.Unsetenv(smi.VisibleDevices)
		}
		cards := []smi.Card{{Index: 0, UUID: "GPU-ab12-1"}, {Index: 1, UUID: "GPU-ab34-2"}, {Index: 2, UUID: "GPU-cd56-3"}}
		if c.change != nil {
			c.change(cards)
		}
		visible, err := visibleCards(cards)
		var indices []int
		for _, card := range visible {
			indices = append(indices, card.Index)
		}
		if got := fmt.Sprint(indices, err); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.value, got, c.want)
		}
	}
}
