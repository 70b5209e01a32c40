package screen

import (
	"context"
	"io"
)

// Key is a key that means something.
type Key int

// The keys. Quitting and suspending never reach a model.
const (
	Previous Key = iota
	Next
	Pause
	Help
	quit
	suspend
)

// In raw mode these arrive as bytes, and not as signals.
const (
	ctrlC         = 0x03
	ctrlZ         = 0x1a
	ctrlBackslash = 0x1c
)

func readKeys(ctx context.Context, in io.Reader, keys chan<- Key) {
	buffer := make([]byte, 256)
	for {
		n, err := in.Read(buffer)
		if err != nil {
			return
		}
		for _, key := range parseKeys(buffer[:n]) {
			select {
			case keys <- key:
			case <-ctx.Done():
				return
			}
		}
	}
}

func parseKeys(typed []byte) (keys []Key) {
	for i, b := range typed {
		arrow := i >= 2 && typed[i-2] == '\x1b' && (typed[i-1] == '[' || typed[i-1] == 'O')
		switch {
		case arrow && (b == 'A' || b == 'D'), b == 'k':
			keys = append(keys, Previous)
		case arrow && (b == 'B' || b == 'C'), b == 'j', b == '\t':
			keys = append(keys, Next)
		case b == ' ':
			keys = append(keys, Pause)
		case b == '?':
			keys = append(keys, Help)
		case b == 'q', b == ctrlC, b == ctrlBackslash:
			keys = append(keys, quit)
		case b == ctrlZ:
			keys = append(keys, suspend)
		}
	}
	return keys
}
