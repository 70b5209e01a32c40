package pystack

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"unicode/utf8"
)

// addressSpace is a process's memory from imageBase on. Everything else is unmapped.
type addressSpace []byte

const imageBase = 0x10000

func (s addressSpace) ReadAt(b []byte, at int64) (int, error) {
	if at < imageBase || at-imageBase > int64(len(s)-len(b)) {
		return 0, errors.New("unmapped")
	}
	return copy(b, s[at-imageBase:]), nil
}

func (s addressSpace) put(at int, words ...uint64) {
	for i, word := range words {
		binary.LittleEndian.PutUint64(s[at+i*wordSize:], word)
	}
}

// Where madeUpPython keeps things.
const (
	atSegments, atDynamic, atSymbols, atNames, atVersion = 0x40, 0xc0, 0x100, 0x180, 0x1c0
	atRuntime, atInterpreter, atThread, atCFrame         = 0x200, 0x240, 0x2a0, 0x340
	atInner, atOuter, atCode, atFile, atName, atLines    = 0x360, 0x3c0, 0x420, 0x500, 0x540, 0x580
	atTypes                                              = 0x5c0
)

func madeUpStack() Stack {
	return Stack{{File: "a.py", Line: 8, Function: "é"}, {File: "a.py", Line: 7, Function: "é"}}
}

// madeUpPython is the least of a CPython 3.12 that has a stack, for the fuzzer to start from.
// That real ones are read rightly is for the tests that run them.
func madeUpPython() addressSpace {
	const b = imageBase
	s := make(addressSpace, 0x680)
	copy(s, "\x7fELF\x02\x01")
	s.put(32, atSegments, 0, 0, 2)
	s.put(atSegments, 1, 0, 0, 0, 0, 0, 0, 2, atDynamic, atDynamic, 0, 0, 48)
	names := "\x00_PyRuntime\x00Py_Version\x00Py_NewRef\x00"
	copy(s[atNames:], names)
	s.put(atDynamic, 5, atNames, 6, atSymbols, 10, uint64(len(names)))
	s.put(atSymbols, 1<<48|1, atRuntime, 0, 1<<48|12, atVersion, 0, 1<<48|23, 1, 0, 1<<20)
	s.put(atVersion, 0x030c00f0)

	l := fixedLayout(12)
	types := map[string]uint64{}
	for i, name := range []string{"code", "str", "bytes"} {
		at := atTypes + 40*i
		s.put(at+24, uint64(b+at+32))
		copy(s[at+32:], name)
		types[name] = uint64(b + at)
	}
	s.put(atRuntime+l.interpreters, b+atInterpreter)
	s.put(atInterpreter+l.threads, b+atThread)
	s.put(atThread+l.thread.interpreter, b+atInterpreter)
	s.put(atThread+l.thread.frame, b+atCFrame)
	s.put(atCFrame, b+atInner)
	s.put(atInner, b+atCode, b+atOuter)
	s.put(atInner+l.frame.instruction, uint64(b+atCode+l.code.bytecode+2))
	s.put(atOuter, b+atCode)
	s.put(atOuter+l.frame.instruction, uint64(b+atCode+l.code.bytecode))
	s.put(atCode+8, types["code"], 2)
	s.put(atCode+l.code.firstLine, 7)
	s.put(atCode+l.code.file, b+atFile, b+atName, 0, b+atLines)
	s.put(atFile+8, types["str"], 4, 0, 0x64)
	copy(s[atFile+40:], "a.py")
	s.put(atName+8, types["str"], 1, 0, 0x24, 0, 0, 'é')
	s.put(atLines+8, types["bytes"], 6)
	copy(s[atLines+32:], "\xd0\x00\x00\xd8\x00\x00")
	return s
}

func stackIn(s addressSpace) (Stack, error) {
	in, err := new(Reader).find(s, []mapping{{base: imageBase}})
	if err != nil {
		return nil, err
	}
	return in.mainStack(nil)
}

func TestWhatDoesNotHoldTogetherIsDropped(t *testing.T) {
	if stack, err := stackIn(madeUpPython()); !slices.Equal(stack, madeUpStack()) {
		t.Fatalf("unharmed, it gives %v, %v", stack, err)
	}
	for name, c := range map[string]struct {
		at   int
		word uint64
		want error
	}{
		"frames in a loop":          {atOuter + 8, imageBase + atInner, ErrTorn},
		"threads in a loop":         {atThread + 8, imageBase + atThread, ErrTorn},
		"interpreters in a loop":    {atInterpreter, imageBase + atInterpreter, ErrTorn},
		"an unmapped caller":        {atInner + 8, 1 << 63, ErrTorn},
		"code that is a string":     {atOuter, imageBase + atFile, ErrTorn},
		"a name that is bytes":      {atCode + 120, imageBase + atLines, ErrTorn},
		"a vast line table":         {atLines + 16, 1 << 60, ErrTorn},
		"an instruction elsewhere":  {atInner + 56, imageBase, ErrTorn},
		"a generator that yielded":  {atOuter + 70, 1, ErrTorn},
		"a later version":           {atVersion, 0x031000f0, VersionError{"3.16"}},
		"a beta":                    {atVersion, 0x030f00b1, VersionError{"a preview of 3.15"}},
		"no table of offsets":       {atVersion, 0x030d00f0, VersionError{"an unusual build of 3.13"}},
		"a file that is not an ELF": {0, 0, ErrNotPython},
	} {
		s := madeUpPython()
		s.put(c.at, c.word)
		if stack, err := stackIn(s); !errors.Is(err, c.want) || stack != nil {
			t.Errorf("%s: got %d frames and %v, want %v", name, len(stack), err, c.want)
		}
	}
}

// FuzzMemory reads any bytes as a process. A minor of 9 to 15 makes the walk take them for that version.
func FuzzMemory(f *testing.F) {
	for minor := range uint8(16) {
		f.Add([]byte(madeUpPython()), minor)
	}
	published := madeUpPython()
	published.put(atVersion, 0x030e00f0)
	clear(published[atRuntime:atFile])
	copy(published[atRuntime:], "xdebugpy")
	f.Add([]byte(published), uint8(0))

	f.Fuzz(func(t *testing.T, space []byte, minor uint8) {
		in, err := new(Reader).find(addressSpace(space), []mapping{{base: imageBase}})
		if err != nil {
			return
		}
		if minor >= 9 && minor <= 15 {
			in.layout.minor = int(minor)
		}
		stack, mainErr := in.mainStack(nil)
		threads, allErr := in.threads()
		if mainErr != nil && stack != nil || allErr != nil && threads != nil {
			t.Fatalf("an error came with frames: %v, %v", mainErr, allErr)
		}
		if len(threads) > mostThreads || in.codes.bytes > mostCodeBytes {
			t.Fatalf("%d threads, and %d bytes kept", len(threads), in.codes.bytes)
		}
		for _, thread := range append(threads, Thread{Stack: stack}) {
			if len(thread.Stack) > mostFrames || thread.Torn && len(thread.Stack) > 0 {
				t.Fatalf("%d frames, torn: %v", len(thread.Stack), thread.Torn)
			}
			for _, frame := range thread.Stack {
				for _, name := range []string{frame.File, frame.Function} {
					if !utf8.ValidString(name) || utf8.RuneCountInString(name) > longestName {
						t.Fatalf("%q is no name", name)
					}
				}
			}
		}
	})
}

// FuzzLines checks that what follows an instruction's entry in a table does not change its line.
func FuzzLines(f *testing.F) {
	f.Add([]byte("\x02\x01\xff\x80\x00\x7f"), uint16(3))
	f.Add([]byte("\xf0\x7f\x7f\x01\x00\x00\x00\xe8\x03\xd8\x00\x00"), uint16(2))
	f.Fuzz(func(t *testing.T, table []byte, offset uint16) {
		for minor, covering := range map[int]string{9: "\xff\x00", 10: "\xff\x00", 11: "\xff"} {
			covered := slices.Concat(table[:len(table)&^1], slices.Repeat([]byte(covering), 20))
			at := int(offset % 256)
			if short, long := lineAt(minor, covered, 1, at), lineAt(minor, slices.Concat(covered, table), 1, at); short != long {
				t.Errorf("3.%d: line %d became %d", minor, short, long)
			}
		}
	})
}
