package pystack

// lineAt finds the line of the instruction that is offset bytes into the bytecode. The formats are
// in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md. An instruction that has
// no line gets the one before it.
func lineAt(minor int, table []byte, firstLine, offset int) int {
	switch {
	case offset < 0: // the call has not started
		return firstLine
	case minor == 9:
		return firstLine + linesBySteps(table, offset)
	case minor == 10:
		return firstLine + linesByRanges(table, offset)
	}
	return firstLine + linesByLocations(table, offset)
}

// linesBySteps reads pairs: how far on the next line starts, and how many lines on it is.
func linesBySteps(table []byte, offset int) (lines int) {
	for start := 0; len(table) >= 2; table = table[2:] {
		start += int(table[0])
		if start > offset {
			break
		}
		lines += int(int8(table[1]))
	}
	return lines
}

// linesByRanges reads pairs: the length of a range of bytecode, and how many lines on it is.
func linesByRanges(table []byte, offset int) (lines int) {
	const noLine = -128
	for start := 0; len(table) >= 2 && start <= offset; table = table[2:] {
		if step := int8(table[1]); step != noLine {
			lines += int(step)
		}
		start += int(table[0])
	}
	return lines
}

// linesByLocations reads entries whose first byte alone has its top bit set. That byte gives the
// entry's form, and the number of instructions that it covers.
func linesByLocations(table []byte, offset int) (lines int) {
	const sameLine, twoLinesOn, noColumns, long = 10, 12, 13, 14
	start := 0
	for i, first := range table {
		if first&0x80 == 0 {
			continue
		}
		if start > offset {
			break
		}
		switch form := int(first >> 3 & 0xf); {
		case form >= sameLine && form <= twoLinesOn:
			lines += form - sameLine
		case form == noColumns || form == long:
			lines += signedVarint(table[i+1:])
		}
		start += instructionSize * (int(first&7) + 1)
	}
	return lines
}

const instructionSize = 2

// signedVarint reads six bits from each byte, lowest first. The lowest of all is the sign.
func signedVarint(b []byte) int {
	const more, longest = 0x40, 6
	value := 0
	for i, part := range b[:min(len(b), longest)] {
		value |= int(part&^more) << (6 * i)
		if part&more == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
