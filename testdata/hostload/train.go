//go:build linux

package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

const (
	batchTime = 50 * time.Millisecond // of a worker's CPU
	stepTime  = 28 * time.Millisecond // of the card's
	// reportEvery is about the time over which a real card measures its utilisation.
	reportEvery = 500 * time.Millisecond
)

// train is a training loop whose worker processes prepare batches for a simulated A100. The card's
// utilisation, written to the rig's scenario, is the share of the time that the loop had a batch.
func train(args []string) {
	flags := flag.NewFlagSet("train", flag.ExitOnError)
	workers := flags.Int("workers", 1, "worker processes")
	steps := flags.Int("steps", 200, "batches to train on")
	isWorker := flags.Bool("worker", false, "be a worker")
	check(flags.Parse(args))
	if *isWorker {
		prepareBatches()
		return
	}

	batches := startLoaders(*workers)
	showCard(0)
	var busy time.Duration
	since := time.Now()
	for range *steps {
		_, err := batches.Read(make([]byte, 1))
		check(err)
		start := time.Now()
		time.Sleep(stepTime)
		busy += time.Since(start)
		if elapsed := time.Since(since); elapsed >= reportEvery {
			showCard(float64(busy) / float64(elapsed))
			busy = 0
			since = time.Now()
		}
	}
	showCard(0)
}

func startLoaders(count int) io.Reader {
	batches, queue, err := os.Pipe()
	check(err)
	for range count {
		worker := exec.Command("/proc/self/exe", "train", "-worker")
		worker.Stdout = queue
		check(worker.Start())
	}
	check(queue.Close())
	return batches
}

// prepareBatches ends of SIGPIPE once the loop has gone.
func prepareBatches() {
	for {
		compute(batchTime)
		fmt.Print("b")
	}
}

func showCard(busy float64) {
	const card = `gpu name="NVIDIA A100-SXM4-40GB" cc=8.0 mem=40960 gpm=0 util=%.0f mem_util=%.0f power=%.0f power_limit=400 clock=1410 max_clock=1410
proc pid=%d mem=18200 name=python
`
	path := os.Getenv("SMI_RIG_SCENARIO")
	scenario := fmt.Sprintf(card, 100*busy, 45*busy, 60+280*busy, os.Getpid())
	check(os.WriteFile(path+".new", []byte(scenario), 0o644))
	check(os.Rename(path+".new", path))
}
