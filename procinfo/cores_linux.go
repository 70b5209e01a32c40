package procinfo

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// parseIdleTimes reads from /proc/stat how long each core has been idle. A core that waits for I/O
// is free to run something else, so that counts too.
func parseIdleTimes(text string) map[int]time.Duration {
	idle := map[int]time.Duration{}
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "cpu") {
			break
		}
		fields := strings.Fields(line)
		core, err := strconv.Atoi(strings.TrimPrefix(fields[0], "cpu"))
		if err == nil && len(fields) > 5 {
			idle[core] = ticks(fields[4]) + ticks(fields[5])
		}
	}
	return idle
}

// coreRange is one part of an affinity list such as 0-3,8.
type coreRange struct{ first, last int }

func parseAffinity(status string) []coreRange {
	list := valueOf(status, "Cpus_allowed_list:")
	if list == "" {
		return nil
	}
	var ranges []coreRange
	for part := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		ranges = append(ranges, coreRange{int(wholeNumber(first)), int(wholeNumber(last))})
	}
	return ranges
}

// idleCores adds up the time that the allowed cores were idle between two readings, or is negative.
// Under lxcfs, /proc/stat has only a container's cores and numbers them from 0, while an affinity has
// the host's numbers. They can then be matched only if they are all allowed.
func idleCores(before, after map[int]time.Duration, allowed []coreRange, elapsed time.Duration) float64 {
	count, renumbered := 0, false
	for i, r := range allowed {
		if slices.Index(allowed, r) == i {
			_, listed := after[r.first]
			renumbered = renumbered || !listed
			count += r.last - r.first + 1
		}
	}
	allAllowed := count == len(after)
	if renumbered && !allAllowed {
		return -1
	}
	var idle time.Duration
	for core, total := range after {
		earlier, wasOnline := before[core]
		isAllowed := slices.ContainsFunc(allowed, func(r coreRange) bool { return core >= r.first && core <= r.last })
		if wasOnline && (isAllowed || allAllowed) {
			idle += min(total-earlier, elapsed)
		}
	}
	return percent(idle, elapsed) / 100
}

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is a control group of the CPU controller.
type cgroup struct {
	path     string
	version1 bool
}

// parseCgroup reads /proc/PID/cgroup. Where both versions are mounted, version 1 has the
// controller if it names it.
func parseCgroup(text, controller string) cgroup {
	var group cgroup
	for line := range strings.Lines(text) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(parts) < 3 || strings.HasPrefix(parts[2], "/.."): // outside our cgroup namespace
		case slices.Contains(strings.Split(parts[1], ","), controller):
			return cgroup{path: parts[2], version1: true}
		case parts[1] == "":
			group = cgroup{path: parts[2]}
		}
	}
	return group
}

// withAncestors lists every group whose quota would apply. A container often has its own group
// mounted as the root, under a path that does not exist for it, and the walk reaches that too.
func (g cgroup) withAncestors() []cgroup {
	if !path.IsAbs(g.path) {
		return nil
	}
	groups := []cgroup{g}
	for g.path != "/" {
		g.path = path.Dir(g.path)
		groups = append(groups, g)
	}
	return groups
}

// quotaStat is a cgroup's CPU quota and its running totals.
type quotaStat struct {
	cores            float64 // 0 without a quota
	period           time.Duration
	used             time.Duration
	throttled        time.Duration // summed over the cores
	throttledPeriods int64
}

func (g cgroup) read(files *kernelFiles) quotaStat {
	if g.version1 {
		return readQuotaV1(files, g.path)
	}
	return readQuotaV2(files, g.path)
}

func readQuotaV1(files *kernelFiles, group string) quotaStat {
	dir := cgroupRoot + "/cpu" + group
	quota := microseconds(files.read(dir + "/cpu.cfs_quota_us"))
	if quota <= 0 {
		return quotaStat{}
	}
	period := microseconds(files.read(dir + "/cpu.cfs_period_us"))
	stat := files.read(dir + "/cpu.stat")
	return quotaStat{
		cores:            percent(quota, period) / 100,
		period:           period,
		used:             time.Duration(wholeNumber(files.read(cgroupRoot + "/cpuacct" + group + "/cpuacct.usage"))),
		throttled:        time.Duration(wholeNumber(valueOf(stat, "throttled_time "))),
		throttledPeriods: wholeNumber(valueOf(stat, "nr_throttled ")),
	}
}

func readQuotaV2(files *kernelFiles, group string) quotaStat {
	dir := cgroupRoot + group
	quota, period, _ := strings.Cut(files.read(dir+"/cpu.max"), " ")
	if microseconds(quota) <= 0 { // it says "max"
		return quotaStat{}
	}
	stat := files.read(dir + "/cpu.stat")
	return quotaStat{
		cores:            percent(microseconds(quota), microseconds(period)) / 100,
		period:           microseconds(period),
		used:             microseconds(valueOf(stat, "usage_usec ")),
		throttled:        microseconds(valueOf(stat, "throttled_usec ")),
		throttledPeriods: wholeNumber(valueOf(stat, "nr_throttled ")),
	}
}

func microseconds(text string) time.Duration {
	return time.Duration(wholeNumber(text)) * time.Microsecond
}

// throttledSince gives the percentage of the time for which the group was stopped. Each total
// overstates it: one is summed over the cores, and the other counts a period however short the stop.
func (q quotaStat) throttledSince(before quotaStat, elapsed time.Duration) float64 {
	periods := time.Duration(q.throttledPeriods-before.throttledPeriods) * q.period
	return percent(min(q.throttled-before.throttled, periods, elapsed), elapsed)
}

// spareCoresSince gives the part of the quota that went unused.
func (q quotaStat) spareCoresSince(before quotaStat, elapsed time.Duration) float64 {
	if q.throttledPeriods > before.throttledPeriods {
		return 0
	}
	return max(0, q.cores-percent(q.used-before.used, elapsed)/100)
}
