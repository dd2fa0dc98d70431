package local

import (
	"os"

	"golang.org/x/sys/unix"
)

// FilesIn returns the files that have come with a read of a Unix socket, whose control
// messages the kernel has written to oob. They are the caller's to close.
func FilesIn(oob []byte) (files []*os.File) {
	messages, _ := unix.ParseSocketControlMessage(oob) // the kernel's are well formed
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i]) // other kinds carry no files
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "file from the peer"))
		}
	}
	return files
}

// CloseFiles closes them all.
func CloseFiles(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}

// DropFiles takes the results of plugins.Session.Recv for a note that should have no
// files, and closes any that a peer has sent along.
func DropFiles(note []byte, files []*os.File, err error) ([]byte, error) {
	CloseFiles(files)
	return note, err
}
