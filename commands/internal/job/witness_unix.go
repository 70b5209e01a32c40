//go:build unix

package job

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// witnessScript prints the number of each signal that it gets, and echoes each line of its input. It
// ends with that input, and so with us, however we end. A signal makes read fail too.
const witnessScript = `
for n in $signals; do trap "echo $n; more=yes" $n; done
trap '' TSTP TTIN TTOU
while more=; read -r line || [ "$more" ]; do echo "$line"; done`

const (
	witnessQuestion = "?"
	// witnessPatience is for a witness that someone has stopped.
	witnessPatience = 2 * time.Second
)

// witness is a process that does nothing but note signals. It is a shell and no copy of ourselves,
// since that takes far less memory, and `pkill gpu` must not reach it.
type witness struct {
	cmd     *exec.Cmd
	input   io.Writer
	answers chan struct{} // closed once it has ended

	mu   sync.Mutex
	last map[os.Signal]time.Time
}

// startWitness gives one that has ended if it cannot start one. The words only show in its command line.
func startWitness(ownGroup bool, words []string) *witness {
	w := &witness{answers: make(chan struct{}, 1), last: map[os.Signal]time.Time{}, input: io.Discard}
	var numbers string
	for _, sig := range handled() {
		numbers += " " + strconv.Itoa(int(sig))
	}
	w.cmd = &exec.Cmd{
		Path:        "/bin/sh",
		Args:        append([]string{"sh", "-c", `eval "$witness"`, "sh"}, words...),
		Env:         []string{"witness=" + witnessScript, "signals=" + numbers},
		Dir:         "/",
		SysProcAttr: &syscall.SysProcAttr{Setpgid: ownGroup},
	}
	input, inputErr := w.cmd.StdinPipe()
	output, outputErr := w.cmd.StdoutPipe()
	if inputErr != nil || outputErr != nil || w.cmd.Start() != nil {
		close(w.answers)
		return w
	}
	w.input = input
	go w.listen(output)
	return w
}

func (w *witness) listen(output io.Reader) {
	defer close(w.answers)
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		if lines.Text() == witnessQuestion {
			select {
			case w.answers <- struct{}{}:
			default:
			}
		} else if number, err := strconv.Atoi(lines.Text()); err == nil {
			w.mu.Lock()
			w.last[syscall.Signal(number)] = time.Now()
			w.mu.Unlock()
		}
	}
	_ = w.cmd.Wait() // how it ended is of no use
}

// catchUp waits until the witness has told all that it has got, which takes a while on a busy machine.
func (w *witness) catchUp() (alive bool) {
	select {
	case <-w.answers: // to a question that we gave up on
	default:
	}
	fmt.Fprintln(w.input, witnessQuestion)
	select {
	case _, alive = <-w.answers:
		return alive
	case <-time.After(witnessPatience):
		return true
	}
}

// got reports whether the witness got a signal when we did.
func (w *witness) got(a arrival) (got, alive bool) {
	alive = w.catchUp()
	w.mu.Lock()
	defer w.mu.Unlock()
	return a.time.Sub(w.last[a.signal]) <= sameSending, alive
}

func (w *witness) pid() int {
	if w.cmd.Process == nil {
		return 0
	}
	return w.cmd.Process.Pid
}

// stop returns once it has been collected, since the init of a container may collect nothing.
func (w *witness) stop() {
	if w.cmd.Process != nil {
		_ = w.cmd.Process.Kill() // it fails only once the witness has ended
	}
	for range w.answers { //nolint:revive // only the closing matters
	}
}
