package hosts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	file := filepath.Join(t.TempDir(), "lab.txt")
	if err := os.WriteFile(file, []byte("\ufeff# the lab\r\nbox2\r\n\r\n  me@box3 # new, fast\r\nbox4,\tbox1\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	names, err := Names([]string{"box1, @" + file + ",", "::1,ssh://me@box5:2222,me@uni.edu@box_6"})
	if got, want := strings.Join(names, " "), "box1 box2 me@box3 box4 ::1 ssh://me@box5:2222 me@uni.edu@box_6"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestANameIsNeverAnOptionOrShellText(t *testing.T) {
	for _, name := range []string{"", ",", "-v", "-oProxyCommand=x", "me@-v", "ssh://-v", "a;b", "$(a)", "`a`", "a|b", "a'b", "box[1-3]", "a\x1bb", "me@", "@"} {
		if names, err := Names([]string{name}); err == nil {
			t.Errorf("%q is taken for %q", name, names)
		}
	}
}
