// Package native turns IR into machine code, on amd64 with BMI2 under Linux, macOS and the BSDs.
//
// The code is an ordinary leaf function as far as Go is concerned. It is entered from a few lines of assembly, uses
// no stack, holds no pointer that its caller does not also hold, and ends soon because it has no loops. The runtime
// does not preempt at an address that it does not know, and the profiler counts time there as external code. For a
// Call the code saves its registers and returns, and Finish enters it again with the host's answer.
package native
