#include "textflag.h"

// The code returns straight to the caller, which restores X15 as after any assembly function.
TEXT ·jump(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ code+0(FP), AX
	MOVQ args+8(FP), DI
	JMP  AX
