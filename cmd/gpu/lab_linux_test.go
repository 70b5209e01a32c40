package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

const sshd = "/usr/sbin/sshd"

// labScript sets up three machines, each a host name and a home folder, behind a real sshd. That
// runs on a pipe as ssh's proxy command, so nothing listens on the network.
const labScript = `
mount -t tmpfs tmpfs /run
mkdir /run/sshd
ssh-keygen -q -t ed25519 -N '' -f key
cat >sshd_config <<END
HostKey $PWD/key
AuthorizedKeysFile $PWD/key.pub
StrictModes no
ForceCommand cd $PWD/\$(hostname) && PATH='$PATH' GPU_NVIDIA_SMI='$GPU_NVIDIA_SMI' sh -c "\$SSH_ORIGINAL_COMMAND"
END
cat >ssh_config <<END
ProxyCommand unshare --uts sh -c 'hostname %h; exec ` + sshd + ` -i -f $PWD/sshd_config'
IdentityFile $PWD/key
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel error
END
ssh() { command ssh -F ssh_config "$@"; }

# Cron gives a job no more than these two variables, and mails whatever it prints.
for round in 1 2; do
	for host in box1 box2 box3; do
		mkdir -p $host
		unshare --uts env -i HOME="$PWD/$host" PATH=/usr/bin:/bin GPU_NVIDIA_SMI="$GPU_NVIDIA_SMI" \
			sh -c "hostname $host; $CRON_JOB" >>mail 2>&1 &
	done
	wait
done
`

func TestLabRecipes(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath(sshd); err != nil {
		t.Skip("needs openssh-server and openssh-client")
	}
	pages := manualPages(t)
	cronJob, everyMinute := strings.CutPrefix(codeBlocks(pages[filepath.Join(repository, "docs", "usage.md")], "crontab"), "* * * * * /usr/bin/gpu ")
	if !everyMinute || strings.Contains(cronJob, "%") { // cron takes % for a line break
		t.Fatalf("not the crontab line expected: %q", cronJob)
	}
	loops := regexp.MustCompile(`(?m)^for host in .*$`).FindAllString(pages[filepath.Join(repository, "docs", "clusters.md")], -1)
	sleeper := rigtest.Start(t, rigtest.As(t, 54321, exec.Command("sleep", "600")))
	choice := "case $(hostname) in\n"
	for _, host := range []string{"box1", "box2", "box3"} {
		own := rigtest.New(t, rigtest.Latest, fmt.Sprintf("gpu util=0 uuid=GPU-%s-0\ngpu util=0 uuid=GPU-%[1]s-1\nproc pid=%d mem=9000", host, sleeper.PID))
		choice += fmt.Sprintf("%s) exec %s \"$@\" ;;\n", host, rigtest.Quote(own.Path))
	}
	rig := &rigtest.Rig{Path: rigtest.Script(t, "nvidia-smi", choice+"esac")}

	cmd := rigtest.Private(t, labScript+strings.Join(loops, "\n"))
	cmd.Dir = rigtest.Dir(t)
	cmd.Env = append(gpuCommand(t, rig).Env, "CRON_JOB="+binary+" "+cronJob, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	stdout, _, code := runCommand(t, cmd)
	wantExit(t, code, 0)
	if mail, err := os.ReadFile(filepath.Join(cmd.Dir, "mail")); err != nil || len(mail) > 0 {
		t.Errorf("cron would mail %q (%v)", mail, err)
	}
	_, report, _ := strings.Cut(stdout, "6 GPUs on 3 hosts")
	if idle := regexp.MustCompile(`(?m)^54321 +box\d +0 .* sleep$`).FindAllString(report, -1); len(idle) != 3 {
		t.Errorf("idle now: %q, want the sleeper on each machine", idle)
	}
}
