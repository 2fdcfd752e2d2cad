//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"net/http"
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

// startUpdate downloads beside the message loop, which skips any job from now on.
func (l *listener) startUpdate(order wire.UpdateRequest) {
	l.print("Runner update in progress, do not shutdown runner.")
	l.print("Downloading " + order.Version + " runner")
	l.log(info, "Runner", "Refresh message received, kick-off selfupdate background process.")
	updated, job := make(chan bool, 1), l.job
	l.updated = updated
	go func() {
		err := l.update(order.Script, job)
		if err != nil {
			l.printError("Runner update failed: " + err.Error())
		} else {
			l.print("Runner will exit shortly for update, should be back online within 10 seconds.")
		}
		l.print("Runner update process finished.")
		updated <- err == nil
	}()
}

// update puts the new version beside the old one, waits for the job and starts the script.
func (l *listener) update(update wire.Update, job *dispatch) error {
	if got := l.send(l.shutdown, request{method: http.MethodGet, url: l.ServiceURL + wire.DownloadPath}); !got.ok() {
		return errors.New(got.problem(""))
	}
	version := update.Version
	if update.Outcome == wire.UpdateKeepsVersion {
		version = l.version
	}
	err := errors.Join(os.MkdirAll(l.path("externals."+update.Version), 0o755), wire.InstallScripts(l.home))
	if bin := l.path("bin." + update.Version); bin != l.bin {
		err = errors.Join(err, wire.InstallBin(filepath.Join(l.bin, workerName), bin, version, l.controlURL))
	}
	if err != nil {
		return err
	}
	l.print("Waiting for current job finish running.")
	if job != nil {
		<-job.done
	}
	if err := l.shutdown.Err(); err != nil {
		return err
	}
	l.print("Generate and execute update script.")
	script := self(updaterName, string(wire.Encode(updateOrder{update, os.Getpid()})))
	script.Stdout, script.Stderr = os.Stdout, os.Stderr
	return script.Start()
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
