package fabric

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle/plugins/fabric/internal/ofi"
)

// The provider shm keeps each endpoint in a file of /dev/shm, which it would leave
// behind after kill -9. Two endpoints of one process use each other's mapping, so
// neither may go while the other is in use.

const (
	segmentFolder = "/dev/shm/"
	// With this scheme the provider takes the name as it is.
	segmentScheme = "fi_ns://"
)

var segmentName = regexp.MustCompile(`^spindle-fabric-[A-Z2-7]{26,64}$`)

// segments are those of this process that are open, by name.
var segments = struct {
	sync.Mutex
	open map[string]*segment
}{open: map[string]*segment{}}

type segment struct {
	name     string
	lib      *ofi.Endpoint
	unlinked bool
	watchdog *watchdog
	forced   atomic.Bool // set by the watchdog

	// Under the lock of segments:
	peer    *segment     // if it is in this process
	users   int          // endpoints that are in use and need this one, itself included
	destroy func() error // set by close
}

func newSegment() *segment { return &segment{name: "spindle-fabric-" + rand.Text(), users: 1} }

func (s *segment) enrol(lib *ofi.Endpoint) {
	segments.Lock()
	defer segments.Unlock()
	s.lib, segments.open[s.name] = lib, s
}

func (s *segment) connect(address []byte) (err error) {
	text, _, _ := bytes.Cut(address, []byte{0})
	name, ok := strings.CutPrefix(string(text), segmentScheme)
	if !ok || !segmentName.MatchString(name) || name == s.name {
		return fmt.Errorf("the peer's address %.64q names no segment of its own", text)
	}
	segments.Lock()
	defer segments.Unlock()
	if s.peer = segments.open[name]; s.peer != nil {
		s.peer.users++
	} else if s.watchdog, err = watch(s, name); err != nil {
		return fmt.Errorf("the peer is on another host, is another user, or has gone: %w", err)
	}
	return s.lib.Connect(text)
}

// unlink is for when a packet has come: the peer has mapped the file by then.
func (s *segment) unlink() {
	if !s.unlinked {
		s.unlinked = true
		_ = os.Remove(segmentFolder + s.name) // the provider tries again when it closes
	}
}

// close runs destroy as soon as no endpoint needs this one. Until then nobody polls
// it, and so the provider touches none of the memory that it was given.
func (s *segment) close(destroy func() error) error {
	if s.watchdog != nil {
		s.watchdog.stop()
	}
	s.unlink()
	segments.Lock()
	defer segments.Unlock()
	s.destroy = destroy
	err := s.leave()
	if s.peer != nil {
		err = errors.Join(err, s.peer.leave())
	}
	return err
}

func (s *segment) leave() error {
	if s.users--; s.users != 0 {
		return nil
	}
	delete(segments.open, s.name)
	return s.destroy()
}
