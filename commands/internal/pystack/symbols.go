package pystack

import "bytes"

// symbols is what we need of one binary, as distances from where it is loaded. Zero is absent.
type symbols struct {
	runtime uint64 // _PyRuntime, from 3.7
	version uint64 // Py_Version, from 3.11
	// minor is the newest version whose functions it has: 9, 10, or 1 for any older CPython.
	minor int
}

// readSymbols looks in the dynamic symbols of the ELF image that is loaded at base. It reads the
// memory and not the file, which may be on a hung mount, or replaced by an upgrade.
func readSymbols(m *memory, base uint64) (s symbols) {
	const (
		mostNames  = 1 << 20 // bytes; CPython's take under 100 KiB
		symbolSize = 24
	)
	image := readImage(m, base)
	names := m.copyOf(image.names, image.namesSize, mostNames)
	// No header gives the length of the table. What follows it is unmapped, or names nothing.
	for address := image.symbols; m.err == nil; address += symbolSize {
		entry := m.view(address, symbolSize)
		nameAt, section, value := uint64(entry.half(0)), entry.short(6), entry.word(8)
		if m.retry() || nameAt >= uint64(len(names)) {
			break
		}
		if section != 0 {
			name, _, _ := bytes.Cut(names[nameAt:min(nameAt+longestSymbol, uint64(len(names)))], []byte{0})
			s.take(name, value-image.linkedAt)
		}
	}
	return s
}

const longestSymbol = 32 // of those that we look for

func (s *symbols) take(name []byte, distance uint64) {
	switch string(name) {
	case "_PyRuntime":
		s.runtime = distance
	case "Py_Version":
		s.version = distance
	case "Py_NewRef":
		s.minor = 10
	case "PyFrame_GetCode":
		s.minor = max(s.minor, 9)
	case "PyCode_Type":
		s.minor = max(s.minor, 1)
	}
}

// image is where a loaded ELF file has its dynamic symbols. See elf(5).
type image struct {
	linkedAt         uint64 // the address that the linker gave to its first byte
	symbols          uint64
	names, namesSize uint64
}

func readImage(m *memory, base uint64) (i image) {
	const (
		magic       = "\x7fELF\x02\x01" // 64-bit, little-endian
		headerSize  = 64
		segmentSize = 56
		mostBytes   = 1 << 14 // of either table

		loadSegment, dynamicSegment        = 1, 2
		namesTag, symbolsTag, namesSizeTag = 5, 6, 10
	)
	header := m.view(base, headerSize)
	m.require(bytes.HasPrefix(header, []byte(magic)))
	segments := fields(m.copyOf(base+header.word(32), uint64(header.short(56))*segmentSize, mostBytes))
	var dynamic, dynamicSize uint64
	for ; len(segments) > 0; segments = segments[segmentSize:] {
		switch kind, offset, address := segments.half(0), segments.word(8), segments.word(16); {
		case kind == loadSegment && offset == 0:
			i.linkedAt = address
		case kind == dynamicSegment:
			dynamic, dynamicSize = address, segments.word(40)
		}
	}
	// glibc's loader moves the addresses in the dynamic table along with the image. musl's does not.
	loaded := func(address uint64) uint64 {
		if address < base {
			return address - i.linkedAt + base
		}
		return address
	}
	tags := fields(m.copyOf(dynamic-i.linkedAt+base, dynamicSize, mostBytes))
	for ; len(tags) >= 2*wordSize; tags = tags[2*wordSize:] {
		switch value := tags.word(wordSize); tags.word(0) {
		case namesTag:
			i.names = loaded(value)
		case symbolsTag:
			i.symbols = loaded(value)
		case namesSizeTag:
			i.namesSize = value
		}
	}
	return i
}
