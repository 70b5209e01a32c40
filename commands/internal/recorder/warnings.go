package recorder

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// warn says a thing once, to the user and in the log.
func (r *Recorder) warn(warning string) {
	if slices.Contains(r.warnings, warning) {
		return
	}
	r.remember(warning)
	r.Warn(warning)
}

// warnAside does not wait for stderr. A full one may be what the job hangs on, and must not stop the timeout.
func (r *Recorder) warnAside(warning string) {
	r.remember(warning)
	go r.Warn(warning)
}

// remember keeps a warning for the report and the log.
func (r *Recorder) remember(warning string) {
	r.warnings = append(r.warnings, warning)
	r.logs.note(smilog.EventWarning, warning)
}

// goOnAfter warns once about nvidia-smi and once about the disk, however the words vary.
func (r *Recorder) goOnAfter(err error) bool {
	if r.firstOfItsKind(err) {
		r.warn(fmt.Sprintf("%v; the job goes on", err))
	}
	return true
}

// noteFailure puts in the log what the caller will be told as an error.
func (r *Recorder) noteFailure(err error) {
	if r.firstOfItsKind(err) {
		r.logs.note(smilog.EventWarning, err.Error())
	}
}

func (r *Recorder) firstOfItsKind(err error) bool {
	failed := &r.smiFailed
	if _, ofDisk := errors.AsType[logError](err); ofDisk {
		failed = &r.diskFailed
	}
	first := !*failed
	*failed = true
	return first
}
