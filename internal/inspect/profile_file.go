package inspect

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/profile"
)

// processBegan parts this run's files from those that it may replace.
var processBegan = time.Now()

// maxNamesakes is how many nodes may want one file name.
const maxNamesakes = 10000

// openProfile starts the profile that the settings ask for.
func (n *Node) openProfile() error {
	name := n.Settings.Profile
	if name == "" {
		return nil
	}
	// The program may change its working directory.
	absolute, err := filepath.Abs(name)
	if err == nil {
		err = tryProfileFolder(name)
	}
	if err != nil {
		return fmt.Errorf("profile %q (SPINDLE_PROFILE): %w", name, err)
	}
	n.StartProfile(n.Settings.ProfileLevel)
	n.closers = append(n.closers, func(context.Context) error {
		if _, err := writeProfile(absolute, new(n.Profile())); err != nil {
			return fmt.Errorf("spindle: close: profile %q: %w", name, err)
		}
		return nil
	})
	return nil
}

// FlushProfile ends the phase in a file.
func (n *Node) FlushProfile(name string) (path string, err error) {
	err = n.EndPhase(func(p *profile.Profile) (err error) {
		if p.Level == 0 {
			return errors.New("the node has never counted: call StartProfile, or set SPINDLE_PROFILE")
		}
		path, err = writeProfile(name, p)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("profile %q: %w", name, err)
	}
	return path, nil
}

func tryProfileFolder(name string) error {
	f, err := draftProfile(name)
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}

// draftProfile makes a hidden file beside name's. Its name is about as long as theirs can get.
func draftProfile(name string) (*os.File, error) {
	dir, base := filepath.Split(name)
	if base == "" || base == "." || base == ".." {
		return nil, fmt.Errorf("that is a folder; want the start of a file's name, such as %q", filepath.Join(name, "traffic"))
	}
	f, err := os.OpenFile(filepath.Join(dir, "."+base+"."+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot write in the folder %q: %w", filepath.Clean(dir), failed.Err)
	}
	return f, err
}

// writeProfile makes the file appear whole, or not at all.
func writeProfile(name string, p *profile.Profile) (path string, err error) {
	f, err := draftProfile(name)
	if err != nil {
		return "", err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(f.Name()) // the first error says more
		}
	}()
	if err := errors.Join(p.Write(f), f.Close()); err != nil {
		return "", err
	}
	number := p.Rank
	if number == profile.NoRank {
		number = os.Getpid()
	}
	defer lockFolder(filepath.Dir(name))()
	name += launchParts()
	for nth, part := 1, ""; nth <= maxNamesakes; nth, part = nth+1, ".node"+strconv.Itoa(nth+1) {
		if path = fmt.Sprintf("%s%s.%d.prof", name, part, number); !isAnothers(path, p) {
			return path, os.Rename(f.Name(), path)
		}
	}
	return "", fmt.Errorf("%d other nodes have written a profile with this name and rank", maxNamesakes)
}

// launchParts sets apart the files of a spawned job and of a restarted rank, by what spindle run
// tells its processes.
func launchParts() (parts string) {
	epoch, err := strconv.Atoi(os.Getenv("SPINDLE_JOB_EPOCH"))
	if err != nil { // no other launcher sets it
		return ""
	}
	// An ID's low 16 bits number the jobs of a launch, from 1.
	if id, err := strconv.ParseUint(os.Getenv("SPINDLE_JOB_ID"), 10, 32); err == nil && uint16(id) > 1 {
		parts = fmt.Sprint(".job", uint16(id))
	}
	if epoch > 0 {
		parts += fmt.Sprint(".epoch", epoch)
	}
	return parts
}

// isAnothers reports whether another node of this run has written the file: one of the same
// world, or any while this process has lived.
func isAnothers(path string, ours *profile.Profile) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	// A file's time is coarse, and a header's may be that of a test's fake clock.
	recent := info.ModTime().After(processBegan)
	found, err := profile.ReadFile(path)
	if err != nil {
		return recent
	}
	theirs := &found[0]
	return theirs.ID != ours.ID && (recent || theirs.End.After(processBegan) || ours.World != "" && theirs.World == ours.World)
}

// lockFolder keeps two nodes from choosing one name at once. It does without the lock where the
// file system has none, or its holder is stuck.
func lockFolder(path string) (unlock func()) {
	const tries, pause = 1000, 2 * time.Millisecond
	dir, err := os.Open(path)
	if err != nil {
		return func() {}
	}
	for range tries {
		if !errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			break
		}
		time.Sleep(pause)
	}
	return func() { dir.Close() }
}
