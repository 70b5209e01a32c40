package pystack

import "slices"

// A list that is longer than these has been torn into a loop.
const (
	mostInterpreters = 256
	mostThreads      = 4096
	mostFrames       = 4096 // Python stops a recursion at 1000
)

// attempts is how often a torn walk is made. Giving up at once would undercount code that makes
// many short calls.
const attempts = 4

// interpreter walks the structures of one running CPython.
type interpreter struct {
	memory
	layout  layout
	runtime uint64
	codes   codeCache
	types   map[string]uint64
	main    threadState // once it is found
}

// threadState is where the interpreter keeps a thread.
type threadState struct {
	address, interpreter uint64
	nativeID             int
	outermost            uint64 // the frame at which walks end
	otherEnds            int    // walks in a row that have ended elsewhere
}

// mainStack is one quick walk of the main thread.
func (in *interpreter) mainStack(enough func(Frame) bool) (Stack, error) {
	in.allow()
	if in.main.address == 0 {
		states := in.threadStates()
		if len(states) == 0 {
			return nil, in.err
		}
		states[0].outermost, states[0].otherEnds = in.main.outermost, in.main.otherEnds
		in.main = states[0]
	}
	stack := in.stackOf(&in.main, enough)
	if in.err != nil {
		in.main.address = 0
	}
	return stack, in.err
}

// threads walks each thread twice, and keeps what both walks agree on.
func (in *interpreter) threads() ([]Thread, error) {
	in.allow()
	states := in.threadStates()
	threads := make([]Thread, len(states))
	for i, state := range states {
		first := in.stackOf(&state, nil)
		second := in.stackOf(&state, nil)
		stack := agreed(first, second)
		in.require(len(stack) > 0 || len(second) == 0)
		threads[i] = Thread{ID: state.nativeID, Stack: stack, Torn: in.retry()}
	}
	if in.err != nil {
		return nil, in.err
	}
	return threads, nil
}

// agreed returns the calls that lasted through two walks. The innermost of them may have moved on
// to another line, and then what is beneath it belongs to no one moment.
func agreed(first, second Stack) Stack {
	i, j := len(first), len(second)
	for i > 0 && j > 0 && first[i-1].File == second[j-1].File && first[i-1].Function == second[j-1].Function {
		i--
		j--
		if first[i].Line != second[j].Line {
			break
		}
	}
	return second[j:]
}

// threadStates lists the threads of the main interpreter, oldest first.
func (in *interpreter) threadStates() []threadState {
	return untilWhole(in, func() (states []threadState) {
		l := &in.layout
		main := in.mainInterpreter()
		if main == 0 { // Python has not started yet, or has finished
			return nil
		}
		for address := in.word(main + uint64(l.threads)); address != 0; {
			thread := in.view(address, l.thread.size())
			if !in.require(thread.word(l.thread.interpreter) == main && len(states) < mostThreads) {
				break
			}
			state := threadState{address: address, interpreter: main}
			if l.thread.nativeID != 0 {
				state.nativeID = thread.signed(l.thread.nativeID)
			}
			states = append(states, state)
			address = thread.word(l.thread.next)
		}
		slices.Reverse(states)
		return states
	})
}

// mainInterpreter is the oldest, and so the last in the list.
func (in *interpreter) mainInterpreter() (last uint64) {
	next := in.word(in.runtime + uint64(in.layout.interpreters))
	for count := 0; next != 0 && in.require(count < mostInterpreters); count++ {
		last = next
		next = in.word(last + uint64(in.layout.nextInterpreter))
	}
	return last
}

// untilWhole repeats a walk that was torn. It returns nothing of one that stays so.
func untilWhole[List ~[]Item, Item any](in *interpreter, walk func() List) List {
	if in.err != nil {
		return nil
	}
	list := walk()
	for attempt := 1; attempt < attempts && in.retry(); attempt++ {
		list = walk()
	}
	if in.err != nil {
		return nil
	}
	return list
}

func (in *interpreter) stackOf(state *threadState, enough func(Frame) bool) Stack {
	return untilWhole(in, func() Stack {
		const usualDepth = 12
		stack := make(Stack, 0, usualDepth)
		address := in.innermostFrame(state)
		for count := 0; address != 0 && in.require(count < mostFrames); count++ {
			raw := in.frameAt(address)
			if raw.caller == 0 {
				in.checkEnd(state, address)
			}
			address = raw.caller
			frame, isCall := in.resolve(raw)
			if !isCall {
				continue
			}
			stack = append(stack, frame)
			if enough != nil && enough(frame) {
				break
			}
		}
		return stack
	})
}

// checkEnd believes a new outermost frame only once the old one has been missed several times. A frame
// that is being made or dropped has no caller either, and nor may one on a C stack that has moved on.
func (in *interpreter) checkEnd(state *threadState, address uint64) {
	if in.err != nil {
		return
	}
	state.otherEnds++
	if in.require(state.outermost == 0 || state.outermost == address || state.otherEnds >= attempts) {
		state.outermost = address
		state.otherEnds = 0
	}
}

func (in *interpreter) innermostFrame(state *threadState) uint64 {
	l := &in.layout
	thread := in.view(state.address, l.thread.size())
	in.require(thread.word(l.thread.interpreter) == state.interpreter)
	frame := thread.word(l.thread.frame)
	if l.minor == 11 || l.minor == 12 {
		return in.word(frame + uint64(l.thread.frameInCFrame))
	}
	return frame
}
