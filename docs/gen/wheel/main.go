// Wheel packs a Linux build of gpu for pip, pipx and uv. The wheel holds the binary and no Python.
//
// Usage: wheel BINARY TARGET VERSION FOLDER, where TARGET is such as linux_amd64. For a target that
// has no wheel it does nothing.
package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const metadata = `Metadata-Version: 2.1
Name: gpu-toolbox
Version: %s
Summary: Who holds the NVIDIA GPUs, how to get them back, and what limits a job
License: MIT
`

type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: wheel BINARY TARGET VERSION FOLDER")
	}
	machine := map[string]string{"linux_amd64": "x86_64", "linux_arm64": "aarch64"}[os.Args[2]]
	if machine == "" {
		return
	}
	if err := write(os.Args[1], machine, pythonVersion(os.Args[3]), os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

// pythonVersion spells a version as PEP 440 asks: 1.2.0-rc.1 is 1.2.0rc1, and a snapshot is a local version.
func pythonVersion(version string) string {
	release, suffix, hasSuffix := strings.Cut(strings.ToLower(version), "-")
	if !hasSuffix {
		return release
	}
	if match := regexp.MustCompile(`^(?:(a)lpha|(b)eta|(rc))\.?(\d+)$`).FindStringSubmatch(suffix); match != nil {
		return release + strings.Join(match[1:], "")
	}
	return release + "+" + strings.ReplaceAll(suffix, "-", ".")
}

func write(binaryPath, machine, version, folder string) error {
	binary, err := os.ReadFile(binaryPath)
	if err != nil {
		return err
	}
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	// The binary is static, so it suits any libc. Old versions of pip know only the second name.
	platforms := []string{"manylinux_2_17_" + machine, "manylinux2014_" + machine, "musllinux_1_1_" + machine}
	wheel := "Wheel-Version: 1.0\nGenerator: gpu\nRoot-Is-Purelib: false\n"
	for _, platform := range platforms {
		wheel += "Tag: py3-none-" + platform + "\n"
	}
	name := "gpu_toolbox-" + version
	packed, err := pack(name+".dist-info/RECORD", []file{
		{name + ".data/scripts/gpu", 0o755, binary},
		{name + ".dist-info/LICENSE", 0o644, licence},
		{name + ".dist-info/METADATA", 0o644, fmt.Appendf(nil, metadata, version)},
		{name + ".dist-info/WHEEL", 0o644, []byte(wheel)},
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, name+"-py3-none-"+strings.Join(platforms, ".")+".whl"), packed, 0o644)
}

// pack zips the files, and last a record of their hashes. The same files give the same bytes.
func pack(recordName string, files []file) ([]byte, error) {
	var record []byte
	for _, f := range files {
		sum := sha256.Sum256(f.content)
		record = fmt.Appendf(record, "%s,sha256=%s,%d\n", f.name, base64.RawURLEncoding.EncodeToString(sum[:]), len(f.content))
	}
	record = fmt.Appendf(record, "%s,,\n", recordName)

	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, f := range append(files, file{recordName, 0o644, record}) {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
