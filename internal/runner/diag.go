package runner

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/output"
	"github.com/runner-init/runner-init/internal/watch"
)

// DiagFolder is where the runner keeps its logs, below the home.
const DiagFolder = "_diag"

// diag follows the log of one running listener. Every command starts a log, and
// the listener starts a new one every 8 MB, so its own is told by content: it
// is the one that last had a line that only a running listener writes.
type diag struct {
	mu   sync.Mutex // One follow can still be ending when the next begins.
	dir  homefs.Dir
	logs map[string]*logTail
	// own stays open, so that it can still be read after a job has deleted it.
	own     *os.File
	ownName string
	// sawJob is set by the first job's name, after which any line may be forged.
	sawJob bool
	buffer [4 << 10]byte
}

// logTail is how far a log has been read, and what the latest read found.
type logTail struct {
	offset int64
	lines  output.Lines
	found  logSigns
}

type logSigns struct{ listening, polled, answered, jobLost bool }

// newDiag notes where the existing logs end: a command that ran in the same
// second as the listener shares a file with it.
func newDiag(home homefs.Dir) *diag {
	d := &diag{dir: homefs.Dir{Path: home.Join(DiagFolder)}, logs: make(map[string]*logTail)}
	for name, size := range d.sizes() {
		d.tail(name).offset = size
	}
	return d
}

func isListenerLog(name string) bool {
	return strings.HasPrefix(name, "Runner_") && strings.HasSuffix(name, ".log")
}

func (d *diag) sizes() map[string]int64 {
	sizes := make(map[string]int64)
	entries, _ := os.ReadDir(d.dir.Path)
	for _, entry := range entries {
		if !isListenerLog(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes
}

func (d *diag) tail(name string) *logTail {
	tail := d.logs[name]
	if tail == nil {
		tail = new(logTail)
		tail.lines.Each = func(line []byte) { d.parse(line, &tail.found) }
		d.logs[name] = tail
	}
	return tail
}

// follow reports what the listener logs until ctx ends. It calls active for a
// change of any file, since a worker starts with a log of its own.
func (d *diag) follow(ctx context.Context, report func(Kind), active func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	watch.Dir(ctx, d.dir.Path, func(name string) bool {
		if name == watch.Anything {
			d.readAll(report)
			return true
		}
		if isListenerLog(name) {
			d.read(name, report)
		}
		active()
		return true
	})
}

func (d *diag) readAll(report func(Kind)) {
	if d.own != nil {
		d.read(d.ownName, report)
	}
	for name, size := range d.sizes() {
		if size != d.tail(name).offset {
			d.read(name, report)
		}
	}
}

func (d *diag) read(name string, report func(Kind)) {
	file := d.own
	if name != d.ownName {
		var err error
		if file, err = d.dir.Open(name); err != nil {
			return
		}
	}
	tail := d.tail(name)
	grew := tail.readFrom(file, d.buffer[:])
	switch {
	case file == d.own:
	case tail.found != logSigns{}:
		_ = d.own.Close()
		d.own, d.ownName = file, name
	default:
		_ = file.Close()
		// Until the listener's own log is known, any log may be it.
		grew = grew && d.own == nil
	}
	for _, sign := range []struct {
		seen bool
		kind Kind
	}{{grew, Logged}, {tail.found.polled, Polled}, {tail.found.answered, Answered}, {tail.found.jobLost, JobLost}} {
		if sign.seen {
			report(sign.kind)
		}
	}
}

func (t *logTail) readFrom(file *os.File, buffer []byte) (grew bool) {
	t.found = logSigns{}
	info, err := file.Stat()
	if err != nil {
		return false
	}
	if info.Size() < t.offset {
		t.offset = 0 // Truncated.
	}
	n, _ := io.CopyBuffer(&t.lines, io.NewSectionReader(file, t.offset, info.Size()-t.offset), buffer)
	t.offset += n
	return n > 0
}

// parse reads a line of the form "[TIME LEVEL Source] text".
func (d *diag) parse(line []byte, found *logSigns) {
	rest, stamped := cutShape(line, "["+stamp+" ")
	header, text, ok := bytes.Cut(rest, []byte("] "))
	if !stamped || !ok {
		return
	}
	has := func(s string) bool { return bytes.Contains(text, []byte(s)) }
	switch source := header[bytes.LastIndexByte(header, ' ')+1:]; string(source) {
	case "GitHubActionsService":
		if has("GET request to ") && (has("/message?") || has("/messages?")) {
			found.polled = true
			found.answered = found.answered || has("Finished GET") && has(" with status code 2")
		}
	case "Terminal":
		event, _ := parseStdout(bytes.TrimPrefix(text, []byte("WRITE LINE: ")))
		found.listening = found.listening || event.Kind == Listening
		d.sawJob = d.sawJob || event.Kind == JobStarted
	case "Runner":
		found.jobLost = found.jobLost || !d.sawJob && bytes.HasPrefix(text, []byte("Skipping message Job"))
	}
}

func (d *diag) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	_ = d.own.Close()
}
