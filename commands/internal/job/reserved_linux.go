//go:build amd64 || arm64

package job

import (
	"encoding/binary"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	firstRealTime = syscall.Signal(34) // glibc's SIGRTMIN
	lastRealTime  = syscall.Signal(64)
)

func systemSignals() []syscall.Signal {
	signals := []syscall.Signal{syscall.SIGPWR, syscall.SIGURG}
	for sig := firstRealTime; sig <= lastRealTime; sig++ {
		signals = append(signals, sig)
	}
	return signals
}

// isReserved reports a signal that package os/signal cannot give us. The Go runtime sends itself SIGURG
// to interrupt goroutines, and does not say whose one was. It leaves signal 34 to musl, so that ends us.
func isReserved(sig syscall.Signal) bool { return sig == syscall.SIGURG || sig == firstRealTime }

// signalInfo is the start of the kernel's siginfo_t.
type signalInfo struct{ Number, _, Code int32 }

// relayPipe is where the handler writes a [signalInfo] for each signal.
var relayPipe int64 //nolint:unused // the handler reads it

// relayAddress returns the address of that handler. It is in assembly, since no Go code may run in one.
func relayAddress() uintptr

// notifyReserved is signal.Notify for the reserved signals. The runtime does without SIGURG from then
// on, as under GODEBUG=asyncpreemptoff=1: a goroutine is interrupted at its next call.
func notifyReserved(to chan<- os.Signal) {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return
	}
	relayPipe = int64(ends[1])
	// The runtime's own action has the flags that a handler needs beside goroutines.
	var action signalAction
	changeAction(syscall.SIGURG, nil, &action)
	action.handler = relayAddress()
	changeAction(syscall.SIGURG, &action, nil)
	changeAction(firstRealTime, &action, nil)

	go func() {
		const sentToThread = -6 // SI_TKILL, which is how the runtime sends its own
		relayed := os.NewFile(uintptr(ends[0]), "signals")
		var info signalInfo
		for binary.Read(relayed, binary.NativeEndian, &info) == nil {
			if info.Code != sentToThread {
				to <- syscall.Signal(info.Number)
			}
		}
	}()
}

// signalAction is the kernel's struct sigaction.
type signalAction struct {
	handler uintptr
	_       [3]uint64 // the flags, the restorer and the mask
}

func changeAction(sig syscall.Signal, to, from *signalAction) {
	const maskBytes = 8
	// It fails only for a signal that does not exist.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(to)), uintptr(unsafe.Pointer(from)), maskBytes, 0, 0)
}
