package screen

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
)

type panicking struct{}

func (panicking) Frame(int, int) []string { panic("in a frame") }
func (panicking) Update(int)              {}
func (panicking) Press(Key)               {}

func TestPanicRestoresTheScreen(t *testing.T) {
	control, terminal, err := pty.Open()
	if err != nil {
		t.Skip(err)
	}
	defer control.Close()
	func() {
		defer func() {
			if recover() == nil {
				t.Error("the panic was swallowed")
			}
		}()
		_ = Run[int](t.Context(), terminal, panicking{}, nil)
	}()
	_ = terminal.Close()
	if shown, _ := io.ReadAll(control); !strings.HasSuffix(string(shown), leaveScreen) {
		t.Errorf("the terminal was left with %q", shown)
	}
}
