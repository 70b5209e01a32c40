package main_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// sharedCard has a job of alice's and one of bob's on its card.
func sharedCard(t *testing.T, rig *rigtest.Rig) (alices, bobs int) {
	t.Helper()
	alices, bobs = startJobAs(t, alice).PID, startJobAs(t, bob).PID
	rig.Set("gpu" + onCard(0, alices, 100) + onCard(0, bobs, 100))
	return alices, bobs
}

func TestKillOnlyYourOwn(t *testing.T) {
	rig := parallelRig(t)
	for name, run := range map[string]func() ledgerJSON{
		"as the user": func() ledgerJSON {
			cmd := rigtest.As(t, alice, gpuCommand(t, rig, "free", "--kill", "--json"))
			cmd.Env = append(cmd.Env, fmt.Sprint("SUDO_UID=", bob)) // means nothing unless we are root
			return ledgerOf(t, cmd, 1)
		},
		"under sudo": func() ledgerJSON {
			cmd := gpuCommand(t, rig, "free", "--kill", "--json")
			cmd.Env = append(cmd.Env, fmt.Sprint("SUDO_UID=", alice))
			return ledgerOf(t, cmd, 1)
		},
		"with --user": func() ledgerJSON { return runLedger(t, rig, 1, "free", "--kill", "--user", fmt.Sprint(alice)) },
	} {
		t.Log(name)
		alices, bobs := sharedCard(t, rig)
		l := run()
		l.wantAction(t, alices, "terminated", "")
		l.wantAction(t, bobs, "skipped", fmt.Sprintf("--user %d or --all-users", bob))
		wantAlive(t, true, bobs)
	}
}

func TestKillAllUsers(t *testing.T) {
	rig := parallelRig(t)
	alices, bobs := sharedCard(t, rig)
	runLedger(t, rig, 1, "free", "--kill") // being root is not enough
	wantAlive(t, true, alices, bobs)
	ledgerOf(t, rigtest.As(t, alice, gpuCommand(t, rig, "free", "--kill", "--all-users", "--json")), 1).wantAction(t, bobs, "not_permitted", "root")
	runLedger(t, rig, 0, "free", "--kill", "--all-users")
	wantAlive(t, false, alices, bobs)
}

func TestKillAsksOnATerminal(t *testing.T) {
	rig := parallelRig(t)
	for _, c := range []struct {
		flags, typed string
		asks         bool
		exit         int
	}{
		{"--all-users", "\n", true, 1},
		{"--all-users", "\x04", true, 1},
		{"--all-users", "y\n", true, 0},
		{"--all-users --yes", "n\n", false, 0},
	} {
		alices, bobs := sharedCard(t, rig)
		keyboard, terminal, err := pty.Open()
		if err != nil {
			t.Skipf("needs a pseudo-terminal: %v", err)
		}
		defer keyboard.Close()
		defer terminal.Close()
		fmt.Fprint(keyboard, c.typed)
		cmd := gpuCommand(t, rig, strings.Fields("free --kill "+noWatch+" "+c.flags)...)
		cmd.Stdin = terminal
		_, stderr, code := runCommand(t, cmd)
		wantExit(t, code, c.exit)
		if strings.Contains(stderr, "[y/N]") != c.asks {
			t.Errorf("%+v: stderr is %q", c, stderr)
		}
		wantAlive(t, c.exit != 0, alices, bobs)
	}
}
