package smi

import (
	"context"
	"encoding/xml"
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
		isControl := r < ' ' && r != '\n' && r != '\t' && r != '\r'
		if isControl || r == 0xFFFE || r == 0xFFFF {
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
