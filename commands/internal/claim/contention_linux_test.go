package claim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

const (
	users        = 4
	shellsOfUser = 5
	jobsOfShell  = 50
)

// startJobs is one user's share of the starts. A job makes a file for each of its cards, which fails
// if another job is on it. Every fifth job dies without tidying up.
func startJobs(folder Folder, occupied string) error {
	syscall.Umask(0o077)
	if err := folder.Prepare(); err != nil {
		return err
	}
	m := newMachine(4)
	job := func(n int) error {
		r := m.request(folder, 1+n%3/2)
		r.Limit = time.Minute
		c, err := r.Take(context.Background())
		if err != nil {
			return err
		}
		for _, card := range c.Cards() {
			err = errors.Join(err, os.Mkdir(filepath.Join(occupied, card.UUID), 0o700))
		}
		time.Sleep(time.Millisecond)
		for _, card := range c.Cards() {
			err = errors.Join(err, os.Remove(filepath.Join(occupied, card.UUID)))
		}
		if n%5 == 0 {
			c.end(func(file *os.File) { _ = file.Close() }, lock.close)
		}
		c.Release()
		fmt.Println("started")
		return err
	}
	failures := make([]error, shellsOfUser)
	var shells sync.WaitGroup
	for i := range shellsOfUser {
		shells.Go(func() {
			for n := 0; n < jobsOfShell && failures[i] == nil; n++ {
				failures[i] = job(n)
			}
		})
	}
	shells.Wait()
	return errors.Join(failures...)
}

// Without root, the four users are one.
func TestNoCardIsGivenTwiceInAThousandStarts(t *testing.T) {
	dir, occupied := rigtest.Dir(t), rigtest.Dir(t)
	self, err := os.ReadFile("/proc/self/exe")
	if err := errors.Join(err, os.Chmod(dir, 0o777), os.Chmod(occupied, 0o777)); err != nil {
		t.Fatal(err)
	}
	rigtest.WriteFile(t, dir+"/test", string(self), 0o755)
	outputs := make([]string, users)
	var running sync.WaitGroup
	for user := range users {
		cmd := exec.CommandContext(t.Context(), dir+"/test", dir+"/claims", occupied)
		cmd.Env = []string{roleVariable + "=user"}
		if os.Geteuid() == 0 {
			rigtest.As(t, uint32(61000+user), cmd)
		}
		running.Go(func() {
			out, err := cmd.CombinedOutput()
			outputs[user] = string(out)
			if err != nil {
				t.Errorf("user %d: %v: %s", user, err, strings.ReplaceAll(string(out), "started\n", ""))
			}
		})
	}
	running.Wait()
	if starts := strings.Count(strings.Join(outputs, ""), "started\n"); starts != 1000 {
		t.Errorf("%d jobs started", starts)
	}
}

func TestADeletedClaimHoldsAndComesBack(t *testing.T) {
	folder, m := newFolder(t), newMachine(1)
	c := take(t, m.request(folder, 1), "a")
	files := func() []string {
		names, _ := filepath.Glob(folder.path("gpu-*"))
		return names
	}
	for _, name := range files() { // either file alone keeps the card
		c.mu.Lock() // as if the holder were suspended
		_ = os.Remove(name)
		_, err := m.request(folder, 1).Take(t.Context())
		c.mu.Unlock()
		if err == nil {
			t.Fatal("the card was given twice without", name)
		}
		rigtest.Eventually(t, func() bool { return len(files()) == 2 })
	}

	rigtest.Eventually(t, func() bool { return os.RemoveAll(string(folder)) == nil })
	rigtest.Eventually(t, func() bool { return len(files()) == 2 })
	if why := refusal(t, m.request(folder, 1)); !strings.Contains(why, "GPU 0 is claimed by") {
		t.Error(why)
	}
	c.Release()
	if left := files(); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}

func TestPickedCardsAreHeldUntilTheLimit(t *testing.T) {
	folder, m := newFolder(t), newMachine(2)
	pick := func(limit, want string) {
		holder := exec.Command("/proc/self/exe", limit)
		holder.Env = []string{roleVariable + "=holder"}
		c := take(t, m.request(folder, 1), want)
		if err := c.HandOver(holder, true); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = holder.Process.Kill() })
		c.Release()
	}
	pick("1h", "a")
	pick("1ms", "b")
	rigtest.Eventually(t, func() bool { _, err := os.Stat(folder.path(lockName("b", ""))); return err != nil })
	take(t, m.request(folder, 1), "b")
	refusal(t, m.request(folder, 1))
}
