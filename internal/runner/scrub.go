package runner

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"strings"
	"syscall"

	"github.com/runner-init/runner-init/internal/homefs"
)

// A worker inherits the switch that makes the listener log its polls, and then
// logs all of its job's output, where the next job could read it. So the verbose
// entries are taken out of each worker's log as soon as it is complete.

// scrubLog does that to the first length bytes, in place, which works on a full disk too. It returns where they now end.
func scrubLog(dir homefs.Dir, name string, length int64) (size int64, err error) {
	var file *os.File
	if err := dir.Owner.Try(func() (err error) { // With no more rights than the job that may have put a link there.
		file, err = os.OpenFile(dir.Join(name), os.O_RDWR|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		return err
	}); err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	before, err := file.Stat()
	if err != nil {
		return 0, err
	}
	length = min(length, before.Size())
	kept := io.NewOffsetWriter(file, 0)
	out := bufio.NewWriter(kept)
	if err := errors.Join(copyBrief(out, io.NewSectionReader(file, 0, length)), out.Flush()); err != nil {
		return 0, err
	}
	size, _ = kept.Seek(0, io.SeekCurrent)
	if now, err := file.Stat(); err == nil && now.Size() > length {
		// A worker that started in the same second shares the file, so its part has to stay where it is.
		_, err = kept.Write(bytes.Repeat([]byte("\n"), int(length-size)))
		return length, err
	}
	return size, file.Truncate(size)
}

// copyBrief copies a log without its verbose entries, each of which can have several lines.
func copyBrief(out io.Writer, log io.Reader) error {
	lines := bufio.NewReader(log)
	for verbose, atStart := false, true; ; {
		piece, err := lines.ReadSlice('\n')
		if level, stamped := cutShape(piece, "["+stamp+" "); stamped && atStart {
			verbose = bytes.HasPrefix(level, []byte("VERB "))
		}
		if !verbose {
			_, _ = out.Write(piece) // Its Flush reports any error.
		}
		if atStart = err == nil; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// scrubLatestLog deals with the log of a job in which an earlier supervisor was killed.
func scrubLatestLog(dir homefs.Dir) {
	folder, err := os.OpenFile(dir.Path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer func() { _ = folder.Close() }()
	latest := ""
	for err == nil {
		var names []string
		names, err = folder.Readdirnames(256)
		for _, name := range names {
			if strings.HasPrefix(name, workerLogPrefix+"_") && strings.HasSuffix(name, "-utc.log") {
				latest = max(latest, name)
			}
		}
	}
	if latest != "" {
		_, _ = scrubLog(dir, latest, math.MaxInt64)
	}
}
