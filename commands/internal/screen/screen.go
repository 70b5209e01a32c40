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

// Model is what is on display. Its methods are called from one goroutine, and Frame may be called
// before the first update.
type Model[Update any] interface {
	Update(Update)
	Press(Key)
	Frame(width, height int) []string
}

const (
	// The alternate screen, without cursor, and without wrapping so that a long line cannot scroll it.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	// Terminals that know synchronised output show what lies between these all at once.
	beginUpdate = "\x1b[?2026h"
	endUpdate   = "\x1b[?2026l"

	// The screen is drawn this often even without news, since Windows has no signal for a resize.
	idleRedraw = 1500 * time.Millisecond
)

type display struct {
	in, out       *os.File
	saved         *term.State
	shown         []string // nil if the whole screen must be drawn
	width, height int
}

// Run shows a model until the user quits or ctx ends. The screen stays when the updates end.
func Run[Update any](ctx context.Context, out *os.File, model Model[Update], updates <-chan Update) error {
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

	for {
		d.measure()
		if err := d.draw(model.Frame(d.width, d.height)); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(idleRedraw):
		case update, open := <-updates:
			if open {
				model.Update(update)
			} else {
				updates = nil
			}
		case sig := <-signals:
			d.shown = nil
			if isSuspend(sig) {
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

func (d *display) measure() {
	width, height, err := term.GetSize(int(d.out.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		width, height = 80, 24
	}
	if width != d.width || height != d.height {
		d.shown = nil
	}
	d.width = width
	d.height = height
}

// draw rewrites only the lines that changed, in one write, so that nothing flickers.
func (d *display) draw(frame []string) error {
	lines := make([]string, d.height)
	copy(lines, frame)
	var changes strings.Builder
	for i, line := range lines {
		if d.shown == nil || line != d.shown[i] {
			fmt.Fprintf(&changes, "\x1b[%d;1H\x1b[K%s", i+1, line)
		}
	}
	d.shown = lines
	if changes.Len() == 0 {
		return nil
	}
	_, err := io.WriteString(d.out, beginUpdate+changes.String()+endUpdate)
	return err
}
