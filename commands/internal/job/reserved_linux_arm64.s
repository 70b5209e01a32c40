#include "textflag.h"

// The kernel calls relay with the siginfo_t in R1, where write(2) wants its buffer.
TEXT relay<>(SB), NOSPLIT|NOFRAME, $0
	MOVD ·relayPipe(SB), R0
	MOVD $12, R2 // the size of a signalInfo
	MOVD $64, R8 // write
	SVC
	RET

TEXT ·relayAddress(SB), NOSPLIT, $0-8
	MOVD $relay<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
