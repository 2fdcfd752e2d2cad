//go:build !linux

package docker

func defaultRouteMTU() int { return 0 }
