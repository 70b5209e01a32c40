package hosts

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// mostBytes is ten times the report of a machine with 640 processes.
const mostBytes = 4 << 20

// Answer is what a host said last. It has either an error or a report.
type Answer[Report any] struct {
	Host     string               `json:"host"` // as the user named it
	Error    smi.Optional[string] `json:"error"`
	Document json.RawMessage      `json:"report"` // as it was sent, with any keys that we do not know
	// SameAs is the earlier host that is the same machine under another name.
	SameAs string `json:"same_as,omitempty"`
	Report Report `json:"-"`

	machine string // its own name and its cards' UUIDs
}

// Counts reports whether the answer has a report that is not another's over again.
func (a Answer[Report]) Counts() bool { return !a.Error.Known && a.SameAs == "" }

// markAliases keeps a machine that is named as both box1 and me@box1.lab from counting twice.
func markAliases[Report any](answers []Answer[Report]) {
	for i, answer := range answers {
		first := slices.IndexFunc(answers, func(other Answer[Report]) bool { return other.machine == answer.machine })
		if first < i && !answer.Error.Known {
			answers[i].SameAs = answers[first].Host
		}
	}
}

// readAnswers delivers each report in a host's output, until that ends or deliver returns false.
// It passes over all else, such as a banner.
func readAnswers[Report any](output io.Reader, deliver func(Answer[Report]) bool) error {
	limited := &io.LimitedReader{R: output, N: mostBytes}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, 2*mostBytes)
	var document []byte
	for lines.Scan() {
		// A report is on one line, or indented between two braces that are not.
		line := lines.Text()
		if strings.HasPrefix(line, "{") {
			document = nil
		}
		document = append(document, line...)
		if line != "}" && !strings.HasPrefix(line, `{"`) {
			continue
		}
		answer, err := decode[Report](bytes.ToValidUTF8(document, []byte("?")))
		document = nil
		if errors.Is(err, errNoReport) {
			continue
		}
		if err != nil || !deliver(answer) {
			return err
		}
		limited.N = mostBytes
	}
	if limited.N == 0 {
		return fmt.Errorf("it sent %d MiB and no report", mostBytes>>20)
	}
	return nil
}

var errNoReport = errors.New("it sent no report")

func decode[Report any](document []byte) (answer Answer[Report], err error) {
	const mostCards = 256
	var head struct {
		Schema int
		Host   string
		GPUs   []struct {
			UUID  string
			Total uint64 `json:"memory_total_bytes"` // a negative size cannot be drawn
		}
	}
	err = json.Unmarshal(document, &head)
	switch {
	case head.Schema == 0:
		return answer, errNoReport
	case head.Schema != 1:
		return answer, fmt.Errorf("its gpu writes schema %d: update the one here", head.Schema)
	case len(head.GPUs) == 0 || len(head.GPUs) > mostCards:
		return answer, fmt.Errorf("its report has %d GPUs", len(head.GPUs))
	case err == nil:
		err = json.Unmarshal(document, &answer.Report)
	}
	if err != nil {
		return answer, fmt.Errorf("its report cannot be read: %w", err)
	}
	answer.Document = document
	answer.machine = fmt.Sprint(head.Host, head.GPUs)
	return answer, nil
}
