//go:build !amd64

package frame

func prefetch(*Frame) {}
