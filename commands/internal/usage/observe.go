package usage

import (
	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// unattributed stands as the user of memory that no listed process holds, so that such a card is
// not taken for a free one.
const unattributed = "(unattributed)"

// Sample turns an observation of a host into the rows to log.
func Sample(host string, o *activity.Observation) (rows []Row) {
	for _, g := range o.GPUs {
		card := Row{Time: o.Time, Host: host, GPU: g.Index, UUID: g.UUID}
		rows = append(rows, cardRows(card, g, o)...)
	}
	return rows
}

func cardRows(bare Row, g ledger.GPU, o *activity.Observation) (rows []Row) {
	card := bare
	card.CardUtilization = o.Loads[g.Index].Utilization
	card.CardPower = o.Loads[g.Index].Power
	for _, p := range o.HoldersOn(g.Index) {
		if !p.Background { // a desktop would otherwise be charged for every free hour
			rows = append(rows, processRow(card, p))
		}
	}
	if g.Unexplained() {
		rest := card
		rest.User = unattributed
		rest.Memory = smi.InUnits(g.Unattributed, 1<<20)
		rows = append(rows, rest)
	}
	switch {
	case len(rows) > 0:
		return rows
	case g.Free:
		return []Row{card}
	}
	return []Row{bare} // neither free nor known to be held: without readings it counts as unobserved
}

func processRow(row Row, p activity.Process) Row {
	row.PID = smi.Some(p.PID)
	row.User = p.Name()
	row.UID = smi.Optional[int]{Value: int(p.UID.Value), Known: p.UID.Known}
	row.Program = words.Program(p.Command, p.Process.Name)
	row.Memory = smi.InUnits(p.Memory, 1<<20)
	row.Utilization = p.Utilization
	return row
}
