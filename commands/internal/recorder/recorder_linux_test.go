package recorder

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// fullPipe returns a named pipe that is open for reading and takes no more.
func fullPipe(t *testing.T) string {
	t.Helper()
	path := t.TempDir() + "/pipe"
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Close(fd) })
	for err == nil {
		_, err = syscall.Write(fd, make([]byte, 4096))
	}
	return path
}

func TestABlockedLogHoldsUpNeitherTheEndNorTheReport(t *testing.T) {
	t.Parallel()
	tr := newTrial(fullPipe(t))
	tr.Duration = 2 * time.Second
	found, _ := tr.Discover(t.Context())
	r := New(tr.Options)
	if err := r.Open(found); err != nil {
		t.Fatal(err)
	}
	result, err := r.RunAlone(t.Context(), nil)
	wantWholeReport(t, result)
	if err != nil || !tr.warned("blocked") || len(result.Files) > 0 {
		t.Errorf("error %v, warnings %q, files %v", err, result.Warnings, result.Files)
	}
}

func TestASpoolThatIsFullKeepsWholeRowsAndTheClosingLine(t *testing.T) {
	t.Parallel()
	f, err := openFile("/dev/full", Refuse)
	if err != nil {
		t.Skip(err)
	}
	s := newSpool(f)
	row := strings.Repeat("x", 999) + "\n"
	for range 2 * spoolLimit / len(row) {
		s.add([]byte(row))
	}
	s.add([]byte("# exit: 0\n"))
	s.close()
	state := s.finalState(time.Now().Add(time.Minute))
	if state.err == nil || len(s.waiting) > spoolLimit+2*len(row) || !strings.HasSuffix(string(s.waiting), row+"# exit: 0\n") {
		t.Errorf("error %v with %d bytes waiting", state.err, len(s.waiting))
	}
}

func TestALogThatTookNothingIsNotAnnounced(t *testing.T) {
	t.Parallel()
	set := logSet{name: t.TempDir() + "/x.log", warn: func(string) {}}
	if err := set.prepare(); err != nil {
		t.Fatal(err)
	}
	_ = set.logs[0].file.handle.Close() // so that every write fails, as on a full disk
	set.logs[0].file.handle, _ = os.Open(set.name)
	if names, err := set.end(smi.Some(0)); len(names) > 0 || err == nil {
		t.Errorf("logs %v, error %v", names, err)
	}
}

func TestTheJobOutlastsTheDuration(t *testing.T) {
	t.Parallel()
	tr := newTrial(t.TempDir() + "/x.log")
	tr.Duration = 2 * time.Second
	tr.Recording.FollowsJob = true
	r := New(tr.Options)
	if err := r.Open(Discovery{}); err != nil {
		t.Fatal(err)
	}
	script := "for i in $(seq 600); do grep -q duration-up " + rigtest.Quote(tr.Name) + " && exit 7; sleep 0.1; done"
	result, err := r.RunJob(t.Context(), []string{"sh", "-c", script})
	if err != nil || result.Exit != 7 {
		t.Fatalf("exit %d, error %v", result.Exit, err)
	}
	wantWholeReport(t, result)
	text, _ := os.ReadFile(tr.Name)
	if _, after, _ := strings.Cut(string(text), string(smilog.EventDurationUp)); strings.Contains(after, "MiB") {
		t.Errorf("the log goes on after the duration:%s", after)
	}
}
