package proc

import "github.com/prometheus/procfs"

// OpenFiles returns what the descriptors of a process point to. Root needs no
// capability for that, since it looks with the rights of the process's user.
func (i Info) OpenFiles(user *User) (targets []string, err error) {
	err = user.Try(func() error {
		process, err := procfs.NewProc(i.PID)
		if err == nil {
			targets, err = process.FileDescriptorTargets()
		}
		return err
	})
	return targets, err
}
