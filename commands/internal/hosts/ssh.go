package hosts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
)

// SSH runs gpu with the same arguments on any host, through the system's ssh.
type SSH struct {
	Args    []string
	Connect time.Duration
	Copy    bool // our own program to each host that can run it

	own program
}

// Runner finds what is needed on this machine.
func (s SSH) Runner() (_ Runner, err error) {
	if _, err := exec.LookPath("ssh"); err != nil {
		return nil, errors.New("--hosts needs ssh, which is not on PATH")
	}
	if s.own, err = ownProgram(); err != nil {
		return nil, fmt.Errorf("cannot read gpu's own file: %w", err)
	}
	return s.run, nil
}

func (s SSH) run(ctx context.Context, host string, output io.Writer, busy func()) error {
	script := s.own.findScript(s.Args)
	if s.Copy {
		script = s.own.cachedScript(s.Args, "")
	}
	cause := s.persist(ctx, host, script, nil, output, busy)
	platform, isMissing := strings.CutPrefix(cause, missingMark)
	switch {
	case isMissing && s.Copy && runsOn(platform):
		cause = s.persist(ctx, host, s.own.copyScript(s.Args), s.own.content, output, busy)
	case isMissing && s.Copy:
		s.Copy = false
		return s.run(ctx, host, output, busy)
	case isMissing && runsOn(platform):
		cause = "gpu is not installed there: --copy puts it in ~/.cache"
	case isMissing:
		cause = "gpu is not installed there, and this build cannot be copied to " + platform
	case cause == "Host key verification failed.":
		cause = "a host key is unknown or has changed: check it with `ssh " + host + "`"
	}
	if cause == "" {
		return nil
	}
	return errors.New(cause)
}

// persist returns why ssh ended, if that is known. It tries again when a jump host hangs up before
// its greeting, as by default an sshd does to some logins beyond ten at a time. Both ssh processes
// then report a closed connection, where a host that turns the user away is reported once.
func (s SSH) persist(ctx context.Context, host, script string, file []byte, output io.Writer, busy func()) string {
	const tries, spread = 8, 300 * time.Millisecond
	for try := 1; ; try++ {
		remarks, err := s.session(ctx, host, script, file, output, busy)
		cause, isNamed := causeIn(remarks)
		if cause == "" && err != nil && ctx.Err() == nil {
			return "ssh: " + err.Error()
		}
		hangUps := strings.Count(remarks, "Connection closed by ") + strings.Count(remarks, "Connection reset by ")
		if isNamed || hangUps < 2 || try == tries || !pause.For(ctx, rand.N(time.Duration(try)*spread)) {
			return cause
		}
	}
}

// session runs ssh once, and returns the end of its stderr.
func (s SSH) session(ctx context.Context, host, script string, file []byte, output io.Writer, busy func()) (string, error) {
	cmd := exec.CommandContext(ctx, "ssh", "-T", "-a", "-x",
		"-o", "BatchMode=yes",
		"-o", fmt.Sprint("ConnectTimeout=", math.Ceil(s.Connect.Seconds())),
		"-o", "LogLevel=ERROR",
		// The user's settings for a login must not start tmux, take a notebook's port or leave a
		// master running. A master that runs already is used. RemoteCommand is unknown before OpenSSH 7.6.
		"-o", "IgnoreUnknown=*", "-o", "RemoteCommand=none",
		"-o", "ClearAllForwardings=yes",
		"-o", "ControlMaster=no",
		"--", host, remoteCommand)
	// BatchMode does not reach the ssh that is started for a jump host.
	cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=force", "SSH_ASKPASS=false")
	var remarks tail
	cmd.Stdout = output
	cmd.Stderr = &remarks
	cmd.WaitDelay = 2 * time.Second
	tieToUs(cmd)
	input, err := cmd.StdinPipe() // open until ssh has ended, for the sake of UntilEOF
	if err != nil {
		return "", err
	}
	go func() {
		_, err := io.WriteString(input, script+"\n")
		for chunk := range slices.Chunk(file, 64<<10) {
			if err == nil { // ssh says why it stopped reading
				busy()
				_, err = input.Write(chunk)
			}
		}
	}()
	if err := cmd.Start(); err != nil {
		return "", err
	}
	err = cmd.Wait()
	_ = cmd.Cancel() // an ssh that gives up on a silent host leaves its proxy running
	return string(remarks), err
}

// causeIn picks one line out of what ssh and the host wrote to stderr: the last that names a cause,
// or else the last of all. A jump host's banner may come before it, and "Connection closed" after.
func causeIn(remarks string) (cause string, isNamed bool) {
	if _, afterLogin, started := strings.Cut(remarks, startMark); started {
		remarks = afterLogin
	}
	namesCause := regexp.MustCompile(`^(gpu|ssh|channel \d+): |Permission denied|^Host key verification`)
	for line := range strings.Lines(remarks) {
		line = strings.TrimSpace(line)
		switch {
		case line == "" || strings.HasPrefix(line, "gpu: warning: "):
		case namesCause.MatchString(line):
			cause, isNamed = strings.TrimPrefix(line, "gpu: "), true
		case !isNamed:
			cause = line
		}
	}
	return cause, isNamed
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 8 << 10
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(p), nil
}
