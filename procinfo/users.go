package procinfo

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// directoryDeadline bounds a question to LDAP or SSSD, which can hang when their server is down.
const directoryDeadline = 2 * time.Second

// seenUsers holds the names that came with processes, on systems that have no passwd database.
var seenUsers sync.Map

// UserNames returns a name for each UID: from /etc/passwd, else from one call of getent, else the
// number. A static binary cannot load the modules that know LDAP and SSSD users.
func (System) UserNames(uids []uint32) map[uint32]string {
	local := localUsers()
	names := map[uint32]string{}
	var missing []string
	for _, uid := range uids {
		if at := slices.IndexFunc(local, func(a account) bool { return a.uid == uid }); at >= 0 {
			names[uid] = local[at].name
		} else if names[uid] == "" {
			names[uid] = strconv.FormatUint(uint64(uid), 10)
			missing = append(missing, names[uid])
		}
	}
	for _, u := range getent(missing) {
		if _, asked := names[u.uid]; asked {
			names[u.uid] = u.name
		}
	}
	return names
}

// UserID returns the UID of a user given by name or number.
func (System) UserID(name string) (uint32, bool) {
	for _, a := range localUsers() {
		if a.name == name {
			return a.uid, true
		}
	}
	if uid, err := strconv.ParseUint(name, 10, 32); err == nil {
		return uint32(uid), true
	}
	if found := getent([]string{name}); len(found) == 1 {
		return found[0].uid, true
	}
	return 0, false
}

type account struct {
	name string
	uid  uint32
}

func localUsers() []account {
	passwd, _ := os.ReadFile("/etc/passwd")
	all := parsePasswd(string(passwd))
	for uid, name := range seenUsers.Range {
		all = append(all, account{name.(string), uid.(uint32)})
	}
	return all
}

func getent(keys []string) []account {
	if len(keys) == 0 || strings.HasPrefix(keys[0], "-") {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), directoryDeadline)
	defer cancel()
	program, err := exec.LookPath("getent")
	if err != nil {
		program = "/usr/bin/getent" // Slurm gives an epilog no PATH
	}
	cmd := exec.CommandContext(ctx, program, append([]string{"passwd"}, keys...)...)
	cmd.WaitDelay = 100 * time.Millisecond
	out, _ := cmd.Output() // it fails if any key is unknown, and still prints the others
	return parsePasswd(string(out))
}

func parsePasswd(text string) (all []account) {
	for line := range strings.Lines(text) {
		fields := strings.Split(line, ":")
		if len(fields) < 4 || fields[0] == "" {
			continue
		}
		if uid, err := strconv.ParseUint(fields[2], 10, 32); err == nil {
			all = append(all, account{fields[0], uint32(uid)})
		}
	}
	return all
}
