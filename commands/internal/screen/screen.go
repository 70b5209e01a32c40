// Package screen runs a full-screen display and gives the terminal back on every way out.
package screen

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/term"
)

// Model is what is on display. Its methods are called from one goroutine.
type Model interface {
	Frame(width, height int) []string
	Press(Key)
}

const (
	// The alternate screen, without cursor, and without wrapping so that a long line cannot scroll it.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
)

type display struct {
	in, out       *os.File
	saved         *term.State
	shown         []string
	width, height int
}

// Run shows a model until the user quits or ctx ends. Start returns the model, and may begin
// goroutines that alter it by passing a function to changed; the screen is then drawn again.
// That function runs on Run's goroutine, so that a panic in it still restores the terminal.
func Run(ctx context.Context, out *os.File, start func(ctx context.Context, changed func(func())) Model) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	signals := make(chan os.Signal, 4)
	notify(signals)
	defer signal.Stop(signals)

	d := &display{in: os.Stdin, out: out}
	if !term.IsTerminal(int(d.in.Fd())) { // it may be a log, piped in
		if tty, err := os.Open("/dev/tty"); err == nil {
			defer tty.Close()
			d.in = tty
		}
	}
	d.enter()
	defer d.leave()
	keys := make(chan Key)
	if d.saved != nil {
		go readKeys(ctx, d.in, keys)
	}
	changes := make(chan func())
	model := start(ctx, func(change func()) {
		select {
		case changes <- change:
		case <-ctx.Done():
		}
	})

	// Silence has to show too, and Windows has no signal for a resize.
	const idleRedraw = 1500 * time.Millisecond
	idle := time.NewTimer(idleRedraw)
	defer idle.Stop()
	for {
		if err := d.draw(model); err != nil {
			return err
		}
		idle.Reset(idleRedraw)
		select {
		case <-ctx.Done():
			return nil
		case <-idle.C:
		case change := <-changes:
			change()
		case sig := <-signals:
			if d.shown = nil; isSuspend(sig) {
				d.suspend(signals)
			}
		case key := <-keys:
			switch key {
			case quit:
				return nil
			case suspend:
				d.suspend(signals)
			default:
				model.Press(key)
			}
		}
	}
}

func (d *display) enter() {
	d.saved, _ = term.MakeRaw(int(d.in.Fd())) // without a keyboard there is still a display
	EnableEscapes(d.out)
	d.shown = nil
	fmt.Fprint(d.out, enterScreen)
}

func (d *display) leave() {
	fmt.Fprint(d.out, leaveScreen)
	if d.saved != nil {
		_ = term.Restore(int(d.in.Fd()), d.saved) // it fails only if the terminal has gone
	}
}

func (d *display) suspend(signals chan<- os.Signal) {
	d.leave()
	stopUntilContinued(signals)
	d.enter()
}

// draw rewrites only the lines that changed, in one write, so that nothing flickers.
func (d *display) draw(model Model) error {
	width, height, err := term.GetSize(int(d.out.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		width, height = 80, 24
	}
	if width != d.width || height != d.height {
		d.width, d.height, d.shown = width, height, nil
	}
	lines := make([]string, height)
	copy(lines, model.Frame(width, height))
	var out strings.Builder
	for i, line := range lines {
		if d.shown == nil || line != d.shown[i] {
			fmt.Fprintf(&out, "\x1b[%d;1H\x1b[K%s", i+1, line)
		}
	}
	if d.shown = lines; out.Len() == 0 {
		return nil
	}
	// Terminals that know synchronised output show the whole update at once.
	_, err = io.WriteString(d.out, "\x1b[?2026h"+out.String()+"\x1b[?2026l")
	return err
}
