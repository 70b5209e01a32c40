//go:build linux

// Hostload stands for the host side of a GPU job, in tests and benchmarks. It prints its PID once
// its threads and workers have started, and runs until it is killed.
//
//	hostload -main sleep -processes 2 -work spin
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Only during initialisation is a Go program sure to be on its first thread.
func init() { runtime.LockOSThread() }

func main() {
	var (
		mainWork  = flag.String("main", "sleep", "what the first thread does: sleep, doze, spin or read")
		work      = flag.String("work", "sleep", "what the workers do, likewise")
		processes = flag.Int("processes", 0, "worker processes")
		threads   = flag.Int("threads", 0, "worker threads")
		sleepers  = flag.Int("sleepers", 0, "further threads that only sleep")
		epoch     = flag.Duration("epoch", 0, "replace each worker process after this long")
		file      = flag.String("file", "", "the file to read")
	)
	flag.Parse()
	runtime.GOMAXPROCS(*threads + 2)

	for range *sleepers {
		startThread("sleep", "")
	}
	for range *threads {
		startThread(*work, *file)
	}
	for range *processes {
		go keepWorker(startWorker(*work, *file), *epoch, *work, *file)
	}
	fmt.Println(os.Getpid())
	do(*mainWork, *file)
}

func startThread(work, file string) {
	started := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		close(started)
		do(work, file)
	}()
	<-started
}

func startWorker(work, file string) *exec.Cmd {
	worker := exec.Command("/proc/self/exe", "-main", work, "-file", file)
	check(worker.Start())
	return worker
}

func keepWorker(worker *exec.Cmd, epoch time.Duration, work, file string) {
	for epoch > 0 {
		time.Sleep(epoch)
		check(worker.Process.Kill())
		_ = worker.Wait() // it reports the kill
		worker = startWorker(work, file)
	}
}

func do(work, file string) {
	for {
		switch work {
		case "sleep":
			time.Sleep(time.Hour)
		case "doze":
			compute(time.Millisecond)
			time.Sleep(200 * time.Millisecond)
		case "spin":
			compute(time.Second)
		case "read":
			readDirect(file)
		default:
			log.Fatalf("there is no work called %q", work)
		}
	}
}

// compute uses so much CPU time, so it takes longer on a crowded core, as real work does.
func compute(length time.Duration) {
	for end := cpuTime() + length; cpuTime() < end; {
		for start := time.Now(); time.Since(start) < 200*time.Microsecond; {
		}
	}
}

func cpuTime() time.Duration {
	var now unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}

// readDirect reads a file once, past the page cache.
func readDirect(file string) {
	fd, err := syscall.Open(file, syscall.O_RDONLY|syscall.O_DIRECT, 0)
	check(err)
	defer syscall.Close(fd)
	// O_DIRECT needs an aligned buffer, and a mapping is one.
	buffer, err := syscall.Mmap(-1, 0, 4<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	check(err)
	for n := 1; n > 0; {
		n, err = syscall.Read(fd, buffer)
		check(err)
	}
	check(syscall.Munmap(buffer))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
