package proc

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// withFileRights changes the ids of the calling thread alone, and changes them
// back: a thread that ended would hand its children to the reaper.
func withFileRights(u *User, access func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	ownGroups, err := unix.Getgroups()
	if err != nil {
		return fmt.Errorf("cannot act as %v: %w", u, err)
	}
	groups := make([]int, len(u.Groups))
	for i, gid := range u.Groups {
		groups[i] = int(gid)
	}
	if err = setFileIDs(int(u.UID), int(u.GID), groups); err != nil {
		err = fmt.Errorf("cannot act as %v without the SETUID and SETGID capabilities: %w", u, err)
	} else {
		err = access()
	}
	_ = setFileIDs(os.Geteuid(), os.Getegid(), ownGroups) // Going back is allowed wherever going there was.
	return err
}

func setFileIDs(uid, gid int, groups []int) error {
	return errors.Join(unix.Setgroups(groups), unix.Setfsgid(gid), unix.Setfsuid(uid))
}
