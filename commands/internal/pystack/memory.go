package pystack

import (
	"encoding/binary"
	"errors"
	"io"
)

// What one look at a process may read. A thousand threads, each a hundred calls deep, fit.
const (
	mostReads = 500_000
	mostBytes = 64 << 20
)

// errReplaced means that the memory that was opened is no more: the process has exited, or has
// become another program.
var errReplaced = errors.New("the address space has ended")

// memory reads another process. After a fault it gives only zeros, which end every walk, so that
// err needs checking once at the end.
type memory struct {
	from         io.ReaderAt
	err          error
	reads, bytes int // what is left of the allowance
	buffer       []byte
}

// allow starts a look.
func (m *memory) allow() {
	m.err = nil
	m.reads = mostReads
	m.bytes = mostBytes
}

// require marks the read as torn unless a condition holds, and reports whether all is still well.
func (m *memory) require(condition bool) bool {
	if !condition && m.err == nil {
		m.err = ErrTorn
	}
	return m.err == nil
}

// retry forgets a torn read, and reports whether there was one.
func (m *memory) retry() bool {
	if !errors.Is(m.err, ErrTorn) {
		return false
	}
	m.err = nil
	return true
}

// spend takes from the allowance, and reports whether all is still well.
func (m *memory) spend(bytes int) bool {
	m.bytes -= bytes
	return m.require(m.reads >= 0 && m.bytes >= 0)
}

func (m *memory) fill(b []byte, address uint64) {
	m.reads--
	if m.spend(len(b)) {
		_, err := m.from.ReadAt(b, int64(address))
		if errors.Is(err, io.EOF) {
			m.err = errReplaced
		}
		m.require(err == nil)
	}
	if m.err != nil {
		clear(b)
	}
}

// view reads a small structure into a buffer that the next call overwrites.
func (m *memory) view(address uint64, size int) fields {
	if size > len(m.buffer) {
		m.buffer = make([]byte, size)
	}
	m.fill(m.buffer[:size], address)
	return m.buffer[:size]
}

// copyOf reads as many bytes as the process says there are, up to a limit beyond which it is torn.
func (m *memory) copyOf(address, size, limit uint64) []byte {
	if !m.require(size <= limit && int(size) <= m.bytes) {
		return nil
	}
	b := make([]byte, size)
	m.fill(b, address)
	return b
}

func (m *memory) word(address uint64) uint64 { return m.view(address, wordSize).word(0) }

const wordSize = 8

// fields is a structure of a little-endian 64-bit machine.
type fields []byte

func (f fields) word(offset int) uint64 { return binary.LittleEndian.Uint64(f[offset:]) }
func (f fields) half(offset int) uint32 { return binary.LittleEndian.Uint32(f[offset:]) }
func (f fields) signed(offset int) int  { return int(int32(f.half(offset))) }
func (f fields) short(offset int) int   { return int(binary.LittleEndian.Uint16(f[offset:])) }
