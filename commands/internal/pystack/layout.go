package pystack

import (
	"bytes"
	"fmt"
)

// layout is where one build of CPython keeps things, in bytes from the start of each structure.
// The offsets are the same on amd64 and arm64.
type layout struct {
	minor int

	interpreters    int // in the runtime
	nextInterpreter int
	threads         int // in an interpreter

	thread threadLayout
	frame  frameLayout
	code   codeLayout

	objectType int // in any object; its size or length follows
	asciiText  int // in a string
	// textFlags is the bit of a string's state at which its width starts.
	textFlags int
	// threadBytecode means that each thread runs its own copy of the bytecode.
	threadBytecode bool
}

type threadLayout struct {
	next, interpreter int
	frame             int // in 3.11 and 3.12, a C frame that leads to it
	frameInCFrame     int
	nativeID          int // 0 before 3.11
}

type frameLayout struct {
	caller, code, instruction int
	state                     int // whether it runs; from 3.11, what owns it
	bytecodeCopy              int
}

type codeLayout struct {
	file, name, firstLine, lines int
	bytecode, bytecodeCopies     int
}

// readLayout learns the version of the CPython that is loaded at base, and with it the layout.
func readLayout(m *memory, base uint64, s symbols) (layout, error) {
	const (
		newest    = 15
		candidate = 0xc // the structures still change in alphas and betas
	)
	if s.version == 0 {
		if s.minor < 9 {
			return layout{}, VersionError{"before 3.9"}
		}
		return fixedLayout(s.minor), nil
	}
	version := m.word(base + s.version)
	major, minor, level := int(version>>24&0xff), int(version>>16&0xff), version>>4&0xf
	name := fmt.Sprintf("%d.%d", major, minor)
	switch {
	case m.err != nil:
		return layout{}, m.err
	case major != 3 || minor < 11 || minor > newest:
		return layout{}, VersionError{name}
	case level < candidate:
		return layout{}, VersionError{"a preview of " + name}
	case minor <= 12:
		return fixedLayout(minor), nil
	}
	l, ok := publishedLayout(m, base+s.runtime, minor)
	if !ok && m.err == nil {
		return layout{}, VersionError{"an unusual build of " + name}
	}
	return l, m.err
}

// fixedLayout has the offsets of the versions that publish none, as their headers give them.
func fixedLayout(minor int) layout {
	l := layout{minor: minor, objectType: 8, asciiText: 48, textFlags: 2}
	switch minor {
	case 9, 10:
		l.interpreters, l.threads = 32, 8
		l.thread = threadLayout{next: 8, interpreter: 16, frame: 24}
		l.frame = frameLayout{caller: 24, code: 32, instruction: 104, state: 116}
		l.code = codeLayout{firstLine: 40, file: 104, name: 112, lines: 120}
		if minor == 10 {
			l.frame.instruction, l.frame.state = 96, 108
		}
	case 11:
		l.interpreters, l.threads = 40, 16
		l.thread = threadLayout{next: 8, interpreter: 16, frame: 56, frameInCFrame: 8, nativeID: 160}
		l.frame = frameLayout{code: 32, caller: 48, instruction: 56, state: 69}
		l.code = codeLayout{firstLine: 72, file: 112, name: 120, lines: 136, bytecode: 184}
	case 12:
		l.interpreters, l.threads, l.asciiText = 40, 72, 40
		l.thread = threadLayout{next: 8, interpreter: 16, frame: 56, frameInCFrame: 0, nativeID: 144}
		l.frame = frameLayout{code: 0, caller: 8, instruction: 56, state: 70}
		l.code = codeLayout{firstLine: 68, file: 112, name: 120, lines: 136, bytecode: 192}
	}
	return l
}

// publishedLayout reads _Py_DebugOffsets, the table of words with which the runtime starts from 3.13.
// It tells of free-threaded builds and of other processors too.
func publishedLayout(m *memory, runtime uint64, minor int) (layout, bool) {
	const (
		cookie       = "xdebugpy"
		tableWords   = 96
		freeThreaded = 2
		// These bound the offsets, and so the size of a read.
		smallStructure, largeStructure = 1 << 10, 1 << 20
	)
	table := m.view(runtime, tableWords*wordSize)
	ok := bytes.HasPrefix(table, []byte(cookie))
	// The arguments are the places of one offset in the tables of 3.13, 3.14 and 3.15.
	below := func(limit uint64, places ...int) int {
		offset := table.word(places[minor-13] * wordSize)
		ok = ok && offset < limit
		return int(offset)
	}
	small := func(places ...int) int { return below(smallStructure, places...) }
	l := layout{
		minor:           minor,
		interpreters:    below(largeStructure, 5, 5, 5),
		nextInterpreter: below(largeStructure, 8, 8, 8),
		threads:         below(largeStructure, 9, 9, 9),
		thread: threadLayout{
			next:        small(21, 24, 24),
			interpreter: small(22, 25, 25),
			frame:       small(23, 26, 26),
			nativeID:    small(25, 28, 31),
		},
		frame: frameLayout{
			caller:      small(29, 32, 40),
			code:        small(30, 33, 41),
			instruction: small(31, 34, 42),
			state:       small(33, 36, 44),
		},
		code: codeLayout{
			file:      small(35, 40, 48),
			name:      small(36, 41, 49),
			lines:     small(38, 43, 51),
			firstLine: small(39, 44, 52),
			bytecode:  small(43, 48, 56),
		},
		objectType: small(45, 51, 59),
		asciiText:  small(70, 80, 92),
		textFlags:  2,
	}
	if minor >= 14 && table.word(freeThreaded*wordSize) != 0 {
		l.threadBytecode = true
		l.frame.bytecodeCopy = small(0, 38, 46)
		l.code.bytecodeCopies = small(0, 49, 57)
		l.textFlags = 8
	}
	return l, ok
}

// Each size reaches to the end of the last field that we use, and no further: a frame's variables
// come next.

func (t threadLayout) size() int {
	return max(t.next, t.interpreter, t.frame, t.nativeID) + wordSize
}

func (f frameLayout) size() int {
	return max(f.caller+wordSize, f.code+wordSize, f.instruction+wordSize, f.bytecodeCopy+4, f.state+1)
}

func (l *layout) codeSize() int {
	c := l.code
	return max(l.objectSize(), c.file, c.name, c.firstLine, c.lines) + wordSize
}

// objectSize is where an object has its length, or a code object that of its bytecode.
func (l *layout) objectSize() int { return l.objectType + wordSize }
