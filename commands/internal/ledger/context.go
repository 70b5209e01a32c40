package ledger

// IsContextOnly reports whether a process has no more than a CUDA context on a card, given the bytes
// that it holds there and the most that it holds on any.
func IsContextOnly(bytes, most int64) bool {
	return bytes > 0 && bytes <= largestContext && bytes*realShareFactor <= most
}
