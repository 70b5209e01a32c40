package smi_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/gpu-toolbox/gpu/smi"
)

func ExampleClient_Cards() {
	// The zero Client runs the real nvidia-smi. This one has its answer built in.
	client := &smi.Client{Simulate: func(_ context.Context, _ []string, stdout io.Writer) int {
		fmt.Fprintln(stdout, "index, memory.used [MiB], name")
		fmt.Fprintln(stdout, "0, 38912 MiB, NVIDIA H100")
		fmt.Fprintln(stdout, "1, [N/A], NVIDIA GB10")
		return 0
	}}
	cards, err := client.Cards(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, card := range cards {
		if card.MemoryUsed.Known {
			fmt.Printf("%s uses %d GiB\n", card.Name, card.MemoryUsed.Value>>30)
		} else {
			fmt.Printf("%s does not say what it uses\n", card.Name)
		}
	}
	// Output:
	// NVIDIA H100 uses 38 GiB
	// NVIDIA GB10 does not say what it uses
}
