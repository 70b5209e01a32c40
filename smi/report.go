package smi

import (
	"context"
	"encoding/xml"
	"strconv"
	"strings"
)

// report is `-q -x`. Names are escaped in it, so they cannot imitate anything, but it reads
// everything about every card and takes several times as long as any other call.
type report struct {
	XMLName xml.Name `xml:"nvidia_smi_log"`
	GPUs    []struct {
		BusID     string `xml:"id,attr"`
		Minor     string `xml:"minor_number"`
		Processes []struct {
			GPUInstance     string `xml:"gpu_instance_id"`
			ComputeInstance string `xml:"compute_instance_id"`
			PID             string `xml:"pid"`
			Type            string `xml:"type"`
			Name            string `xml:"process_name"`
			Memory          string `xml:"used_memory"`
		} `xml:"processes>process_info"`
	} `xml:"gpu"`
}

func (c *Client) report(ctx context.Context, among []Card) (*report, error) {
	out, err := c.query(ctx, append([]string{"-q", "-x"}, only(among)...)...)
	if err != nil {
		return nil, err
	}
	return parseReport(out)
}

func parseReport(out string) (*report, error) {
	// Control bytes and invalid UTF-8 in a name are written raw, and XML forbids them.
	clean := strings.Map(func(r rune) rune {
		if r < ' ' && r != '\n' && r != '\t' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
			return '?'
		}
		return r
	}, strings.ToValidUTF8(out, "?"))
	var r report
	if err := xml.Unmarshal([]byte(clean), &r); err != nil {
		return nil, &Error{Failed, "cannot read nvidia-smi's XML: " + err.Error()}
	}
	return &r, nil
}

func (r *report) processes(cards []Card) []Process {
	var listed []Process
	for _, gpu := range r.GPUs {
		index := indexOfBus(cards, gpu.BusID)
		for _, info := range gpu.Processes {
			pid, ok := parsePID(info.PID)
			if !ok || index < 0 {
				continue
			}
			p := Process{GPU: index, PID: pid, Type: info.Type, Name: info.Name, Memory: mebibytes(info.Memory)}
			if known(info.GPUInstance) != "" {
				p.Instance = info.GPUInstance + "/" + info.ComputeInstance
			}
			listed = append(listed, p)
		}
	}
	return listed
}

// Minors returns, by card index, the N of each card's /dev/nvidiaN, which need not be its index.
// A card that has none is left out.
func (c *Client) Minors(ctx context.Context, cards []Card) (map[int]int, error) {
	r, err := c.report(ctx, Working(cards))
	if err != nil {
		return nil, err
	}
	minors := map[int]int{}
	for _, gpu := range r.GPUs {
		if minor, err := strconv.Atoi(gpu.Minor); err == nil {
			minors[indexOfBus(cards, gpu.BusID)] = minor
		}
	}
	return minors, nil
}
