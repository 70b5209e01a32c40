version: 2
project_name: gpu

before:
  hooks:
    - go run ./docs/gen/manual .build

builds:
  - main: ./cmd/gpu
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    # macOS has no nvidia-smi; those builds are for reading logs.
    targets: [linux_amd64, linux_arm64, windows_amd64, darwin_amd64, darwin_arm64]
    hooks:
      post: go run ./docs/gen/wheel "{{ .Path }}" {{ .Os }}_{{ .Arch }} {{ .Version }} dist

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - docs/*.*
      - docs/slurm/*
      - { src: .build/man/*, dst: man, strip_parent: true }
      - { src: .build/completions/*, dst: completions, strip_parent: true }

nfpms:
  - formats: [deb, rpm]
    maintainer: The gpu authors
    description: Who holds the NVIDIA GPUs, how to get them back, and what limits a job
    license: MIT
    section: utils
    contents:
      - { src: .build/man/*.1.gz, dst: /usr/share/man/man1/ }
      - { src: .build/completions/gpu.bash, dst: /usr/share/bash-completion/completions/gpu }
      - { src: .build/completions/gpu.fish, dst: /usr/share/fish/vendor_completions.d/gpu.fish }
      - { src: .build/completions/_gpu, dst: /usr/share/zsh/vendor-completions/_gpu, packager: deb }
      - { src: .build/completions/_gpu, dst: /usr/share/zsh/site-functions/_gpu, packager: rpm }
      - { src: docs/slurm/*, dst: /usr/share/doc/gpu/slurm/ }
      - { src: LICENSE, dst: /usr/share/doc/gpu/copyright, packager: deb }
      - { src: LICENSE, dst: /usr/share/licenses/gpu/LICENSE, packager: rpm }

checksum:
  algorithm: sha256
  extra_files: [{ glob: dist/*.whl }]

# Named here so that a clone without a remote can build a snapshot.
release:
  github:
    owner: gpu-toolbox
    name: gpu
  extra_files: [{ glob: dist/*.whl }]
