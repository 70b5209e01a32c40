#include "textflag.h"

// The kernel calls relay with the siginfo_t in SI, where write(2) wants its buffer.
TEXT relay<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ ·relayPipe(SB), DI
	MOVQ $12, DX // the size of a signalInfo
	MOVQ $1, AX  // write
	SYSCALL
	RET

TEXT ·relayAddress(SB), NOSPLIT, $0-8
	LEAQ relay<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
