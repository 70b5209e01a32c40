package procinfo

import "slices"

// youngest is the age below which a process's CPU time, in clock ticks, says nothing.
const youngest = 5 * clockTick

// loadBetween works out what a process, the first of the family, did between two looks.
func loadBetween(before, after look, family []*meteredProcess) Load {
	root := family[0]
	elapsed := after.at - before.at
	load := Load{Threads: root.threadUsages(), ReadRate: -1, FreeCores: -1}

	allowed := slices.Clone(root.affinity)
	for _, p := range family[1:] {
		allowed = append(allowed, p.affinity...)
		if p.measured && after.at-p.stat.started >= youngest {
			load.Children = append(load.Children, p.usage)
		}
	}

	growth := growthOf(before.families[root.pid], family)
	load.Departed = percent(growth.reaped, elapsed)
	if root.unexplained >= unexplainedShare {
		load.Departed += root.unexplained
	}
	if root.ioReadable {
		load.ReadRate = float64(max(growth.readBytes, 0)) / elapsed.Seconds()
	}

	if len(allowed) > 0 && len(after.idle) > 0 {
		load.FreeCores = idleCores(before.idle, after.idle, allowed, elapsed)
	}
	for _, group := range root.cgroups {
		earlier, quota := before.quotas[group], after.quotas[group]
		if earlier.cores > 0 && quota.cores > 0 {
			load.Throttled = max(load.Throttled, quota.throttledSince(earlier, elapsed))
			load.FreeCores = min(load.FreeCores, quota.spareCoresSince(earlier, elapsed))
		}
	}
	return load
}

// growthOf adds up what a family's totals have gained. A parent that waits for a child inherits
// the child's totals, so what earlier looks had counted of a child that has gone is taken off.
func growthOf(before, after []*meteredProcess) inherited {
	var sum inherited
	for _, p := range after {
		if p.measured {
			sum.reaped += p.growth.reaped
			sum.readBytes += p.growth.readBytes
		}
	}
	for _, p := range before {
		if !slices.Contains(after, p) {
			sum.reaped -= p.stat.cpu + p.stat.reaped
			sum.readBytes -= p.readBytes
		}
	}
	return sum
}
