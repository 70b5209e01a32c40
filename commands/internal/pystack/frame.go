package pystack

// rawFrame is a frame as the interpreter keeps it.
type rawFrame struct {
	caller, code uint64
	instruction  uint64 // an address from 3.11, and before that a 32-bit position
	bytecodeCopy int
	isEntry      bool // it only marks where C called Python
}

// frameAt reads a frame, and checks that its call has not ended since we were led to it.
func (in *interpreter) frameAt(address uint64) rawFrame {
	const (
		referenceTags = 3 // from 3.14, in the low bits of a pointer

		executing, unwinding             = 0, 2    // states in 3.10
		generator, firstEntry, lastOwner = 1, 3, 4 // owners from 3.11
	)
	l := &in.layout
	frame := in.view(address, l.frame.size())
	raw := rawFrame{
		caller:      frame.word(l.frame.caller),
		code:        frame.word(l.frame.code) &^ referenceTags,
		instruction: frame.word(l.frame.instruction),
	}
	if l.threadBytecode {
		raw.bytecodeCopy = frame.signed(l.frame.bytecodeCopy)
	}
	switch state := frame[l.frame.state]; l.minor {
	case 9:
		in.require(state != 0)
	case 10:
		in.require(state == executing || state == unwinding)
	default:
		hasYielded := state == generator && raw.caller == 0
		in.require(state <= lastOwner && !hasYielded)
		raw.isEntry = state >= firstEntry
	}
	return raw
}

// scansPerRead is how many bytes of a line table count as one byte read, so that the allowance
// bounds the time spent in tables that are already cached.
const scansPerRead = 16

// resolve names a frame, unless it is one that Python leaves out of its own tracebacks.
func (in *interpreter) resolve(raw rawFrame) (_ Frame, isCall bool) {
	if raw.isEntry {
		return Frame{}, false
	}
	c := in.codeAt(raw.code)
	// From 3.13, a frame of this made-up file checks what an __init__ returns.
	if in.err != nil || c.file == "__init__" {
		return Frame{}, false
	}
	in.spend(len(c.lines) / scansPerRead)
	line := lineAt(in.layout.minor, c.lines, c.firstLine, in.offsetIn(c, raw))
	return Frame{File: c.file, Line: line, Function: c.name}, in.err == nil
}

// offsetIn returns how many bytes into its bytecode a frame is.
func (in *interpreter) offsetIn(c *code, raw rawFrame) int {
	l := &in.layout
	switch l.minor {
	case 9:
		return int(int32(raw.instruction))
	case 10:
		return int(int32(raw.instruction)) * instructionSize
	}
	start := raw.code + uint64(l.code.bytecode)
	if raw.bytecodeCopy != 0 {
		copies := in.word(raw.code + uint64(l.code.bytecodeCopies))
		start = in.word(copies + uint64(1+raw.bytecodeCopy)*wordSize) // they follow their count
	}
	offset := int(raw.instruction - start)
	in.require(offset >= -instructionSize && offset < c.length)
	in.require(offset >= 0 || raw.caller != 0) // a frame that is being made has no caller yet
	return offset
}
