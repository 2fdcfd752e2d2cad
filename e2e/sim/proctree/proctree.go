// Package proctree reads from /proc which process is whose parent.
package proctree

import (
	"bytes"
	"os"
	"strconv"
)

// Process is one entry of the process table.
type Process struct {
	Name   string
	Parent int
	Zombie bool
}

// Tree is the process table, by PID.
type Tree map[int]Process

// PIDs lists the processes.
func PIDs() (pids []int) {
	entries, _ := os.ReadDir("/proc") // without /proc there is nothing to see
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Read takes a snapshot. Processes that end meanwhile may be missing from it.
func Read() Tree {
	tree := Tree{}
	for _, pid := range PIDs() {
		stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		nameStart, nameEnd := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
		if err != nil || nameEnd < 0 {
			continue
		}
		fields := bytes.Fields(stat[nameEnd+1:])
		if parent, err := strconv.Atoi(string(fields[1])); err == nil {
			tree[pid] = Process{Name: string(stat[nameStart+1 : nameEnd]), Parent: parent, Zombie: fields[0][0] == 'Z'}
		}
	}
	return tree
}

// Descendants returns the PIDs of a process's children, their children and so on.
func (t Tree) Descendants(root int) []int {
	children := map[int][]int{}
	for pid, process := range t {
		children[process.Parent] = append(children[process.Parent], pid)
	}
	found := children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}
