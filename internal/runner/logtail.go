package runner

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/output"
)

// DiagFolder is where the runner keeps its logs, below the home.
const DiagFolder = "_diag"

func diagOf(home homefs.Dir) homefs.Dir {
	return homefs.Dir{Path: home.Join(DiagFolder), Owner: home.Owner}
}

const (
	// nameLag is how long after the second in its name a log may appear.
	nameLag = 3 * time.Second
	// startLimit is how long a process may take to open its first log.
	startLimit = 10 * time.Second
)

// logEntry is a line of the form "[TIME LEVEL Source] text".
type logEntry struct{ source, text string }

// logTail reads the logs that the listener, or its workers, write from a moment
// on. Each process starts a log, and another every 8 MB. They are named for
// that second, so they are found without listing a folder that only grows.
type logTail struct {
	dir    homefs.Dir
	prefix string
	// isOwn tells the followed process's log from that of another.
	isOwn func(name string) bool
	// scrubs is set if a complete log is to lose its verbose entries.
	scrubs bool
	lines  output.Lines
	// more, if set, gets each further line of an entry, with about how many bytes the entry has so far.
	more func(line []byte, size int64)
	// entrySize counts whole reads, so it includes the ends of long lines that [output.Lines] drops.
	entrySize int64

	// next is the first second for which a log may still appear.
	next time.Time
	// last is the latest second for which there can be one, while the folder's time of change is still modified.
	last, modified time.Time
	// earlier has the sizes of logs that were there first: a process appends to one that has its own name.
	earlier map[string]int64
	// file stays open, so that it can still be read after a job has deleted it.
	file   *os.File
	name   string
	offset int64
	buffer [4 << 10]byte
}

func newLogTail(home homefs.Dir, prefix string, each func(logEntry)) *logTail {
	t := &logTail{
		dir:     diagOf(home),
		prefix:  prefix,
		isOwn:   func(string) bool { return true },
		next:    time.Now().Truncate(time.Second),
		earlier: make(map[string]int64),
	}
	t.lines.Each = func(line []byte) {
		rest, stamped := cutShape(line, "["+stamp+" ")
		if header, text, ok := bytes.Cut(rest, []byte("] ")); stamped && ok {
			t.entrySize = 0
			each(logEntry{string(header[bytes.LastIndexByte(header, ' ')+1:]), string(text)})
		} else if t.more != nil {
			t.more(line, t.entrySize)
		}
	}
	t.last = t.next.Add(startLimit)
	for second := t.next; second.Before(t.last); second = second.Add(time.Second) {
		name := t.nameFor(second)
		t.earlier[name] = t.size(name)
	}
	return t
}

func (t *logTail) nameFor(second time.Time) string {
	return t.prefix + second.UTC().Format("_20060102-150405-utc.log")
}

func (t *logTail) size(name string) int64 {
	info, err := os.Lstat(t.dir.Join(name))
	if err != nil {
		return 0
	}
	return info.Size()
}

// read passes on what is new, and reports whether there was anything.
func (t *logTail) read() (grew bool) {
	now := time.Now().Round(0)
	if gap := now.Sub(t.next); gap < -nameLag || gap > 24*time.Hour {
		t.next = now.Add(-nameLag).Truncate(time.Second) // The clock was set.
	}
	t.noteFolderChange(now)
	for second := t.next; !second.After(now); second = second.Add(time.Second) {
		if name := t.nameFor(second); !second.After(t.last) && t.size(name) > t.earlier[name] && t.isOwn(name) {
			file, err := t.dir.Open(name)
			if err != nil {
				break // Perhaps for lack of descriptors, so it is tried again.
			}
			t.readFile()
			t.scrub()
			t.close()
			t.file, t.name, t.offset, t.next = file, name, t.earlier[name], second.Add(time.Second)
		} else if now.Sub(second) > nameLag {
			t.next = second.Add(time.Second)
		}
	}
	return t.readFile()
}

// noteFolderChange spares the search for names while no file is made. In a large folder each costs a read of the disk.
func (t *logTail) noteFolderChange(now time.Time) {
	info, err := os.Stat(t.dir.Path)
	if err != nil || info.ModTime().Equal(t.modified) {
		return
	}
	t.modified = info.ModTime()
	if until := now.Add(nameLag); until.After(t.last) { // This allows for a file system whose times are coarse.
		t.last = until
	}
}

func (t *logTail) readFile() (grew bool) {
	info, err := t.file.Stat()
	if err != nil {
		return false
	}
	if info.Size() < t.offset {
		t.offset = 0 // Truncated.
	}
	n, _ := io.CopyBuffer(t, io.NewSectionReader(t.file, t.offset, info.Size()-t.offset), t.buffer[:])
	t.offset += n
	return n > 0
}

// scrub takes the verbose entries out of what has been read.
func (t *logTail) scrub() {
	if t.scrubs && t.name != "" {
		if size, err := scrubLog(t.dir, t.name, t.offset); err == nil {
			t.offset = size
		}
	}
}

func (t *logTail) Write(chunk []byte) (int, error) {
	t.entrySize += int64(len(chunk))
	return t.lines.Write(chunk)
}

func (t *logTail) close() { _ = t.file.Close() }
