package procinfo

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// unexplainedShare is how much of a core a process may use beyond its awake threads before its
	// sleeping ones are read. Less can be rounding, since the kernel counts in clock ticks.
	unexplainedShare = 10
	// rescanAfter finds the threads that wake without using the CPU, as on a stalled file server.
	rescanAfter = 30 * time.Second
)

// meteredProcess is a process as it was last read. Most of a GPU job's threads sleep all their
// lives, so only the awake ones are read for as long as they explain the process's CPU time.
type meteredProcess struct {
	pid        int
	stat       taskStat
	readAt     time.Duration // 0 before the first look
	scannedAt  time.Duration
	scanDue    time.Duration
	threads    map[int]*meteredThread
	cgroups    []cgroup // those with a CPU quota
	affinity   []coreRange
	readBytes  int64
	ioReadable bool // another user's is not
	// diskUntil is how long the process is suspected of waiting for storage.
	diskUntil time.Duration

	// The rest covers the time since the look before.
	measured    bool
	usage       Usage
	unexplained float64 // % of a core that no living thread accounts for
	growth      inherited
}

// inherited holds the totals that pass to a process from the children that it waits for.
type inherited struct {
	reaped    time.Duration // their CPU time
	readBytes int64         // by them and by the process itself
}

// newMeteredProcess starts to follow a process. One that was born after the last look has used
// nothing before it, so it can be measured at once, over its own life.
func newMeteredProcess(pid int, stat taskStat, lastLook, now time.Duration) *meteredProcess {
	p := &meteredProcess{pid: pid, threads: map[int]*meteredThread{}, diskUntil: now + awakeFor}
	if lastLook > 0 && stat.started >= lastLook.Truncate(clockTick) {
		p.readAt = stat.started
	}
	return p
}

func (p *meteredProcess) read(files *kernelFiles, stat taskStat, now time.Duration) {
	elapsed := now - p.readAt
	p.measured = p.readAt > 0
	p.growth.reaped = stat.reaped - p.stat.reaped
	p.usage = Usage{ID: p.pid, Name: stat.name, CPU: percent(stat.cpu-p.stat.cpu, elapsed)}
	p.stat = stat
	p.readStorage(files)

	p.unexplained = p.usage.CPU
	p.readAwakeThreads(files, now)
	if p.unexplained >= unexplainedShare || now >= p.scanDue {
		p.scanThreads(files, now)
		p.affinity = parseAffinity(files.read(processDir(p.pid) + "/status"))
	}
	p.readAt = now
	for _, t := range p.threadUsages() {
		p.usage.Queued += t.Queued
		p.usage.Disk += t.Disk
	}
	if p.reads() || p.usage.Disk > 0 {
		p.diskUntil = now + awakeFor
	}
}

func (p *meteredProcess) readAwakeThreads(files *kernelFiles, now time.Duration) {
	for id, t := range p.threads {
		if id == p.pid {
			t.awakeUntil = now // the first thread is always read
		}
		if t.awakeUntil < p.readAt {
			continue
		}
		if t.read(files, now, now-p.readAt, p.reads()) {
			p.unexplained -= t.usage.CPU
		} else {
			delete(p.threads, id)
		}
	}
}

// scanThreads reads the threads that were asleep or are new. What they have used since they were
// last read may be older than the last look, so together they get no more than is unexplained.
func (p *meteredProcess) scanThreads(files *kernelFiles, now time.Duration) {
	var (
		living   = make(map[int]*meteredThread, len(p.threads))
		woken    []*meteredThread
		wokenCPU float64
	)
	for _, id := range files.numbers(processDir(p.pid) + "/task") {
		t := p.threads[id]
		if t == nil {
			t = p.newThread(id, now)
		}
		if t.readAt < now {
			if !t.read(files, now, now-p.readAt, p.reads()) {
				continue
			}
			woken = append(woken, t)
			wokenCPU += t.usage.CPU
		}
		living[id] = t
	}
	p.threads = living
	p.scannedAt = now
	p.scanDue = now + rescanAfter + rand.N(rescanAfter) // not all processes at once

	unexplained := max(p.unexplained, 0)
	if wokenCPU > unexplained {
		for _, t := range woken {
			t.usage.CPU *= unexplained / wokenCPU
		}
	}
	p.unexplained -= wokenCPU
}

func (p *meteredProcess) newThread(id int, now time.Duration) *meteredThread {
	t := &meteredThread{id: id, dir: threadDir(p.pid, id)}
	t.hasQueued = p.measured // born since the last scan, when its total was zero
	if id == p.pid {
		t.awakeUntil = now
	}
	return t
}

// readStorage counts only what came from a disk or a file server, not from the page cache.
func (p *meteredProcess) readStorage(files *kernelFiles) {
	total := valueOf(files.read(processDir(p.pid)+"/io"), "read_bytes:")
	p.ioReadable = total != ""
	p.growth.readBytes = max(wholeNumber(total)-p.readBytes, 0)
	p.readBytes += p.growth.readBytes
}

func (p *meteredProcess) reads() bool { return p.measured && p.growth.readBytes > 0 }

// threadUsages lists the threads that the latest look read, with the first thread first.
func (p *meteredProcess) threadUsages() []Usage {
	usages := []Usage{{ID: p.pid, Name: p.stat.name}}
	for id, t := range p.threads {
		switch {
		case id == p.pid:
			usages[0] = t.usage
		case t.readAt == p.readAt && (t.usage.CPU > 0 || t.awakeUntil >= p.readAt):
			usages = append(usages, t.usage)
		}
	}
	slices.SortFunc(usages[1:], func(a, b Usage) int { return cmp.Compare(a.ID, b.ID) })
	return usages
}

// diskSuspects lists the threads whose states are worth more than one glance a look.
func (p *meteredProcess) diskSuspects() []*meteredThread {
	if p.diskUntil < p.readAt {
		return nil
	}
	var suspects []*meteredThread
	for _, t := range p.threads {
		if t.awakeUntil >= p.readAt {
			suspects = append(suspects, t)
		}
	}
	return suspects
}
