package rigtest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Guest is a machine of the test's own under qemu, for what depends on the kernel's settings, such
// as Yama. It has busybox, no network, root, and an account called "user".
type Guest struct {
	t            testing.TB
	kernel, root string
}

// NewGuest skips the test unless $GPU_GUEST names a folder with Debian's linux-image-cloud-amd64
// and busybox-static unpacked in it.
func NewGuest(t testing.TB) *Guest {
	t.Helper()
	dir := os.Getenv("GPU_GUEST")
	if dir == "" || testing.Short() {
		t.Skip("needs qemu-system-x86_64 and a kernel in GPU_GUEST, as .ci/tools.sh sets up, and no -short")
	}
	kernels, _ := filepath.Glob(filepath.Join(dir, "boot", "vmlinuz-*"))
	if len(kernels) == 0 {
		t.Fatalf("%s has no boot/vmlinuz-*", dir)
	}
	g := &Guest{t: t, kernel: kernels[0], root: Dir(t)}
	g.host(`mkdir bin; cp "$(find "$1" -type f -path '*/bin/busybox')" bin`, dir)
	return g
}

func (g *Guest) host(script string, args ...string) string {
	g.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = g.root
	out, err := cmd.CombinedOutput()
	if err != nil {
		g.t.Fatalf("%s %q: %v\n%s", script, args, err, out)
	}
	return string(out)
}

// Add copies a file or a folder to a path in the guest, with the libraries that it loads.
func (g *Guest) Add(from, to string) {
	g.t.Helper()
	g.host(`mkdir -p ".${2%/*}"; cp -rL "$1" ".$2"
for library in $(ldd "$1" 2>/dev/null | grep -o '/[^ ]*'); do cp -L --parents "$library" .; done`, from, to)
}

// AddPython gives the guest Debian's python3, with no module but those that are built in.
func (g *Guest) AddPython() {
	g.t.Helper()
	const python = "/usr/bin/python3"
	library := strings.TrimSpace(g.host(python + ` -c 'import os; print(os.path.dirname(os.__file__))'`))
	g.Add(python, python)
	for _, name := range []string{"/os.py", "/encodings"} {
		g.Add(library+name, library+name)
	}
	g.host(`mkdir ".$1/lib-dynload"`, library)
}

// Run boots the guest, runs a shell script in it as root, and returns what that printed.
func (g *Guest) Run(script string) string {
	g.t.Helper()
	WriteFile(g.t, filepath.Join(g.root, "init"), `#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin
mkdir -p /proc /sys /dev /etc /tmp; chmod 1777 /tmp
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
echo user:x:1000:1000::/tmp:/bin/sh >/etc/passwd
(`+script+`
)
poweroff -f
`, 0o755)
	image := filepath.Join(Dir(g.t), "initramfs")
	g.host(`chmod -R a+rX .; find . | bin/busybox cpio -o -H newc >"$1"`, image)
	ctx, cancel := context.WithTimeout(g.t.Context(), 5*time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, "qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-m", "512", "-kernel", g.kernel, "-initrd", image, "-append", "console=ttyS0 loglevel=1 panic=-1").CombinedOutput()
	console := strings.ReplaceAll(string(out), "\r", "")
	g.t.Logf("the guest said:\n%s", console)
	if err != nil {
		g.t.Fatal(err)
	}
	return console
}
