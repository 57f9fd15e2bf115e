package frame

// prefetch asks the processor to bring a frame's four cache lines near. A large fabric has far more frames in
// flight than its cache holds, and waiting for them would be the largest cost of a run.
//
//go:noescape
func prefetch(f *Frame)
