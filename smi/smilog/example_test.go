package smilog_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func Example() {
	const saved = `timestamp, index, utilization.gpu [%]
2025/03/14 09:00:00.000, 0, 97 %
2025/03/14 09:00:00.001, 1, [N/A]
`
	r := smilog.NewReader(strings.NewReader(saved), smilog.Options{})
	for r.Next() {
		card := r.Cards()[r.Card()]
		if busy, known := r.Sample().Get(smi.Utilization); known {
			fmt.Printf("GPU %d is %.0f%% busy\n", card.Index.Value, busy)
		} else {
			fmt.Printf("GPU %d gives no utilisation\n", card.Index.Value)
		}
	}
	if err := r.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// GPU 0 is 97% busy
	// GPU 1 gives no utilisation
}
