package pystack

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

const (
	longestName   = 4096    // characters, as for a path; the rest is cut off
	longestLines  = 4 << 20 // bytes of a line table, which takes about 20 for a line
	mostCodeBytes = 128 << 10
)

// code is what we keep of a code object.
type code struct {
	// header is the object as it was read, less the count of references, which changes.
	header     string
	file, name string
	firstLine  int
	lines      []byte
	length     int // of the bytecode, in bytes, from 3.11
}

// codeCache holds code by its address, and starts afresh when it has mostCodeBytes.
type codeCache struct {
	byAddress map[uint64]*code
	bytes     int
}

func (c *codeCache) add(address uint64, found *code) {
	const overhead = 128
	size := overhead + len(found.header) + len(found.file) + len(found.name) + len(found.lines)
	if size > mostCodeBytes {
		return
	}
	if c.byAddress == nil || c.bytes+size > mostCodeBytes {
		*c = codeCache{byAddress: map[uint64]*code{}}
	}
	c.byAddress[address] = found
	c.bytes += size
}

// codeAt reads a code object. Its header is read each time, since the address of freed code is
// soon another's.
func (in *interpreter) codeAt(address uint64) *code {
	l := &in.layout
	object := in.view(address, l.codeSize())
	if known := in.codes.byAddress[address]; known != nil && known.header == string(object[l.objectType:]) {
		return known
	}
	object = bytes.Clone(object)
	in.requireType(object.word(l.objectType), "code")
	found := &code{
		header:    string(object[l.objectType:]),
		file:      in.textAt(object.word(l.code.file)),
		name:      in.textAt(object.word(l.code.name)),
		firstLine: object.signed(l.code.firstLine),
		lines:     in.bytesAt(object.word(l.code.lines)),
		length:    object.signed(l.objectSize()) * instructionSize,
	}
	if in.err == nil && in.isKnownByHeader(found) {
		in.codes.add(address, found)
	}
	return found
}

// isKnownByHeader reports whether other code cannot come to have the same header. From 3.12 a
// header holds a serial number. Before that it holds only sizes and addresses, all of which recur
// when code is compiled and dropped in a loop, so we keep only the functions of installed modules.
func (in *interpreter) isKnownByHeader(c *code) bool {
	isInstalled := strings.Contains(c.file, "/lib/python3") || strings.Contains(c.file, "/lib64/python3")
	return in.layout.minor >= 12 || isInstalled && c.name != "<module>"
}

// requireType checks that an object's type has this name. Types of the interpreter never move.
func (in *interpreter) requireType(address uint64, name string) {
	if known, ok := in.types[name]; ok {
		in.require(address == known)
		return
	}
	nameAt := in.word(address + uint64(in.layout.objectSize()+wordSize))
	if in.require(string(in.view(nameAt, len(name)+1)) == name+"\x00") {
		in.types[name] = address
	}
}

func (in *interpreter) bytesAt(address uint64) []byte {
	l := &in.layout
	headerSize := l.objectSize() + 2*wordSize // the length, and the hash
	header := in.view(address, headerSize)
	objectType, length := header.word(l.objectType), header.word(l.objectSize())
	in.requireType(objectType, "bytes")
	return in.copyOf(address+uint64(headerSize), length, longestLines)
}

// textAt reads a string, whose characters follow its header and are 1, 2 or 4 bytes wide.
func (in *interpreter) textAt(address uint64) string {
	const widthBits, compactBit, asciiBit = 7, 8, 16
	l := &in.layout
	stateAt := l.objectSize() + 2*wordSize
	header := in.view(address, stateAt+4)
	objectType, length := header.word(l.objectType), min(header.word(l.objectSize()), longestName)
	flags := header.half(stateAt) >> l.textFlags
	width := int(flags & widthBits)
	in.requireType(objectType, "str")
	in.require(flags&compactBit != 0 && (width == 1 || width == 2 || width == 4))

	start := l.asciiText
	if flags&asciiBit == 0 {
		start += 2 * wordSize // for a copy in UTF-8
		if l.minor < 12 {
			start += wordSize // and for one in wchar_t
		}
	}
	raw := fields(in.copyOf(address+uint64(start), length*uint64(width), 4*longestName))
	text := make([]byte, 0, length)
	for ; len(raw) > 0; raw = raw[width:] {
		var character [4]byte
		copy(character[:], raw[:width])
		text = utf8.AppendRune(text, rune(fields(character[:]).half(0)))
	}
	return string(text)
}
