//go:build !linux

package pystack

import "github.com/gpu-toolbox/gpu/procinfo"

func (*Reader) attach(procinfo.Process) (*attachment, error) { return nil, ErrUnsupported }
