#include "textflag.h"

// The code returns straight to the caller.
TEXT ·jump(SB), NOSPLIT|NOFRAME, $0-16
	MOVD code+0(FP), R1
	MOVD args+8(FP), R0
	JMP  (R1)

// Steps by 16 bytes, no more than any cache line, since macOS does not let a program read the line size.
TEXT ·flushInstructionCache(SB), NOSPLIT|NOFRAME, $0-24
	MOVD memory_base+0(FP), R1
	MOVD memory_len+8(FP), R2
	ADD  R1, R2
	MOVD R1, R0

clean:
	DC   CVAU, R0
	ADD  $16, R0
	CMP  R2, R0
	BLO  clean
	DSB  $11      // inner shareable
	MOVD R1, R0

invalidate:
	WORD $0xD50B7520 // IC IVAU, R0
	ADD  $16, R0
	CMP  R2, R0
	BLO  invalidate
	DSB  $11
	ISB  $15
	RET
