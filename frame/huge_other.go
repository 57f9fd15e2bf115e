//go:build !linux

package frame

func adviseHugePages([]Frame) {}
