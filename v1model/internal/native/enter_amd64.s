//go:build unix

#include "textflag.h"

// func enter(code, memory, packet *byte, state *uint64, answer uint64) (result uint64, resume *byte)
// The code may change every general register but SP and BP.
TEXT ·enter(SB), NOSPLIT, $8-56
	MOVQ code+0(FP), CX
	MOVQ memory+8(FP), BX
	MOVQ packet+16(FP), SI
	MOVQ state+24(FP), DI
	MOVQ answer+32(FP), AX
	CALL CX
	MOVQ AX, result+40(FP)
	MOVQ CX, resume+48(FP)
	RET
