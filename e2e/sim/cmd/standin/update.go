//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// updateOrder is the argument of the update script.
type updateOrder struct {
	wire.Update
	Listener int
}

// startUpdate puts the new version beside the old one, starts the script and returns the exit code.
func (l *listener) startUpdate() int {
	version := l.update.Version
	if l.update.Outcome == wire.UpdateKeepsVersion {
		version = l.version
	}
	l.print("Generate and execute update script.")
	script := self(updaterName, string(wire.Encode(updateOrder{*l.update, os.Getpid()})))
	script.Stdout, script.Stderr = os.Stdout, os.Stderr

	err := errors.Join(os.MkdirAll(l.path("externals."+l.update.Version), 0o755), wire.InstallScripts(l.home))
	if bin := l.path("bin." + l.update.Version); bin != l.bin {
		err = errors.Join(err, wire.InstallBin(filepath.Join(l.bin, workerName), bin, version, l.controlURL))
	}
	if err == nil {
		err = script.Start()
	}
	if err != nil {
		l.printError("Runner update failed: " + err.Error())
		l.print("Runner update process finished.")
		return exitRetryable
	}
	l.print("Runner will exit shortly for update, should be back online within 10 seconds.")
	l.print("Runner update process finished.")
	if l.once || bool(l.settings.Ephemeral) {
		return exitUpdatingRunOnce
	}
	return exitUpdating
}

// finishUpdate is the script that outlives the listener.
func (p *process) finishUpdate(argument string) int {
	go p.dieOfSignal()
	var order updateOrder
	if err := json.Unmarshal([]byte(argument), &order); err != nil {
		abandon(err)
	}
	for syscall.Kill(order.Listener, 0) == nil { // true of a zombie too
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(order.Takes)

	log := p.path("_diag/SelfUpdate-" + time.Now().UTC().Format("20060102-150405") + ".log")
	results := []string{log + ".succeed", "update.finished"} // the flag goes in the working directory
	if order.Outcome == wire.UpdateFails || errors.Join(p.relink("bin", order.Version), p.relink("externals", order.Version)) != nil {
		results = []string{log + ".failed"}
	}
	for _, name := range results {
		if err := os.WriteFile(name, nil, 0o644); err != nil {
			return 1
		}
	}
	return 0
}

// relink turns a folder into a symlink to its new version.
func (p *process) relink(folder, version string) error {
	path := p.path(folder)
	if old, err := os.Lstat(path); err == nil && old.IsDir() {
		if err := os.Rename(path, path+"."+p.version); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(path), os.Symlink(path+"."+version, path))
}
