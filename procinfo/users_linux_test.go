package procinfo

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func fakeGetent(t *testing.T, body string) {
	t.Setenv("PATH", filepath.Dir(rigtest.Script(t, "getent", body))+":"+os.Getenv("PATH"))
}

func TestUserNamesAskTheDirectoryOnce(t *testing.T) {
	log := filepath.Join(t.TempDir(), "calls")
	fakeGetent(t, `echo "$*" >>`+rigtest.Quote(log)+`; echo 'ldap:*:3000000000:100::/:/bin/sh'; exit 2`)
	got := System{}.UserNames([]uint32{0, 3000000000, 3000000001, 3000000000})
	if want := map[uint32]string{0: "root", 3000000000: "ldap", 3000000001: "3000000001"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	System{}.UserNames([]uint32{0})
	if calls, _ := os.ReadFile(log); string(calls) != "passwd 3000000000 3000000001\n" {
		t.Errorf("getent was asked %q", calls)
	}
}

func TestUserNamesOutliveAHungDirectory(t *testing.T) {
	fakeGetent(t, "exec sleep 6000")
	if got := (System{}).UserNames([]uint32{3000000000}); got[3000000000] != "3000000000" {
		t.Errorf("got %v", got)
	}
}

func TestUserID(t *testing.T) {
	fakeGetent(t, `[ "$2" = nobody-here ] || echo 'ldap:*:3000000000:100::/:/bin/sh'`)
	for name, want := range map[string]uint32{"root": 0, "4000000000": 4000000000, "ldap": 3000000000} {
		if uid, ok := (System{}).UserID(name); !ok || uid != want {
			t.Errorf("%s: got %d, %v", name, uid, ok)
		}
	}
	for _, name := range []string{"nobody-here", "--help"} {
		if uid, ok := (System{}).UserID(name); ok {
			t.Errorf("%s: got %d", name, uid)
		}
	}
}
