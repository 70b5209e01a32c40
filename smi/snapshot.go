package smi

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
)

// Process is one process on one card, as the driver sees it.
type Process struct {
	GPU      int             // the card's index
	PID      int             // for a compute process, from output that no process can forge
	Type     string          // C (compute), G (graphics), M (MPS client), or several joined by +
	Name     string          // chosen by the process: untrusted, and possibly empty
	Memory   Optional[int64] // bytes; unknown under WSL and WDDM
	Instance string          // under MIG, "GI/CI": the GPU instance and compute instance ids
}

// Snapshot is the machine's cards and what runs on them.
type Snapshot struct {
	Cards     []Card
	Processes []Process
}

// computeQuery leaves the name out, so that nothing a process controls is in the answer.
const computeQuery = "--query-compute-apps=gpu_uuid,pid,used_memory"

// Snapshot makes three calls at once, however many cards and processes there are.
// A faulty card or a doubtful listing costs a few more.
func (c *Client) Snapshot(ctx context.Context) (*Snapshot, error) {
	var (
		cards    []Card
		cardsErr error
		wait     sync.WaitGroup
	)
	wait.Go(func() { cards, cardsErr = c.Cards(ctx) })
	compute, listing, err := c.processLists(ctx, nil)
	wait.Wait()
	if cardsErr != nil {
		return nil, cardsErr
	}
	var among []Card
	if working := Working(cards); len(working) < len(cards) {
		among = working
	}
	if err != nil && among != nil {
		compute, listing, err = c.processLists(ctx, among)
	}
	if err != nil {
		return nil, err
	}

	s := &Snapshot{Cards: cards}
	var unlisted map[int]string
	s.Processes, unlisted, err = parseCompute(compute, cards)
	if err != nil {
		return nil, err
	}
	for i := range cards {
		cards[i].ListFault = unlisted[cards[i].Index]
	}
	listed, regular := parseListing(listing, cards)
	if !regular || doubtful(listed, s.Processes) {
		report, err := c.report(ctx, among)
		if err != nil {
			return nil, err
		}
		listed = report.processes(cards)
	}
	s.merge(listed)
	return s, nil
}

func (c *Client) processLists(ctx context.Context, among []Card) (compute, listing string, err error) {
	var (
		listingErr error
		wait       sync.WaitGroup
	)
	wait.Go(func() { listing, listingErr = c.query(ctx, append([]string{"-q", "-d", "PIDS"}, only(among)...)...) })
	compute, err = c.query(ctx, append([]string{computeQuery, "--format=csv"}, only(among)...)...)
	wait.Wait()
	return compute, listing, cmp.Or(err, listingErr)
}

func parseCompute(out string, cards []Card) (processes []Process, unlisted map[int]string, err error) {
	t, ok := parseTable(out, "pid")
	if !ok {
		return nil, nil, unreadable(out)
	}
	unlisted = map[int]string{}
	for _, row := range t.rows {
		p, fault, ok := computeRow(t.cell(row, "gpu_uuid"), t.cell(row, "pid"), t.cell(row, "used_gpu_memory"), cards)
		switch {
		case ok && fault != "":
			unlisted[p.GPU] = fault
		case ok:
			processes = append(processes, p)
		}
	}
	return processes, unlisted, nil
}

// computeRow reads one row of computeQuery. A list that cannot be read is a row with the error
// in the place of the PID.
func computeRow(uuid, pid, memory string, cards []Card) (p Process, fault string, ok bool) {
	at := slices.IndexFunc(cards, func(c Card) bool { return c.UUID == known(uuid) && c.Fault == "" })
	if at < 0 {
		return p, "", false
	}
	p = Process{GPU: cards[at].Index, Type: "C", Memory: mebibytes(memory)}
	p.PID, ok = parsePID(pid)
	if !ok {
		fault = cmp.Or(strings.Trim(pid, "[]"), "N/A")
	}
	return p, fault, true
}

type processKey struct{ gpu, pid int }

func (p Process) key() processKey { return processKey{p.GPU, p.PID} }

// merge adds what only the listings know: types, names, MIG instances and graphics processes.
func (s *Snapshot) merge(listed []Process) {
	details := map[processKey]Process{}
	for _, p := range listed {
		details[p.key()] = p
	}
	position := map[processKey]int{}
	var merged []Process
	add := func(p Process) {
		at, twice := position[p.key()]
		if !twice {
			position[p.key()] = len(merged)
			merged = append(merged, p)
			return
		}
		// One process in two MIG instances of a card.
		merged[at].Memory.Value += p.Memory.Value
		merged[at].Memory.Known = merged[at].Memory.Known && p.Memory.Known
	}
	for _, p := range s.Processes {
		if detail, ok := details[p.key()]; ok {
			p.Name = detail.Name
			p.Instance = detail.Instance
			if strings.Contains(detail.Type, "C") {
				p.Type = detail.Type
			}
		}
		add(p)
	}
	for _, p := range listed {
		if _, have := position[p.key()]; !have {
			add(p)
		}
	}
	slices.SortStableFunc(merged, func(a, b Process) int { return cmp.Or(a.GPU-b.GPU, a.PID-b.PID) })
	s.Processes = merged
}
