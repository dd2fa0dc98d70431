package handshake

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	// magic ends a line, so that a text server answers instead of waiting.
	magic        = "SPINDLE\n"
	preambleSize = len(magic) + 8

	lowestVersion  = 1
	highestVersion = 1
)

// exchangePreambles lets the dialler speak first. The listener answers whoever
// knows the magic, so that both sides can name a disagreement. It returns what
// followed the magic: the dialler's, then the listener's.
func (s *stream) exchangePreambles(demand mode) ([]byte, error) {
	ours := binary.LittleEndian.AppendUint16([]byte(magic), lowestVersion)
	ours = binary.LittleEndian.AppendUint16(ours, highestVersion)
	ours = binary.LittleEndian.AppendUint32(ours, uint32(demand))
	if s.dialer {
		if err := s.write(ours, nil); err != nil {
			return nil, err
		}
	}
	theirs, err := s.readPreamble()
	if err != nil {
		return nil, err
	}
	agreed := slices.Concat(ours[len(magic):], theirs)
	if !s.dialer {
		if err := s.write(ours, nil); err != nil {
			return nil, err
		}
		agreed = slices.Concat(theirs, ours[len(magic):])
	}
	lowest, highest := binary.LittleEndian.Uint16(theirs), binary.LittleEndian.Uint16(theirs[2:])
	if max(lowest, lowestVersion) > min(highest, highestVersion) {
		return nil, fmt.Errorf("no wire version in common (ours: %d to %d; theirs: %d to %d): upgrade the older side",
			lowestVersion, highestVersion, lowest, highest)
	}
	return agreed, demand.check(mode(binary.LittleEndian.Uint32(theirs[4:])))
}

// readPreamble returns what follows the magic. It stops at the first wrong
// byte, because a stranger may send less than a preamble and then wait.
func (s *stream) readPreamble() ([]byte, error) {
	buf := make([]byte, preambleSize)
	defer s.dropFiles()
	for have := 0; have < len(buf); {
		n, err := s.read(buf[have:])
		have += n
		switch {
		case !strings.HasPrefix(magic, string(buf[:min(have, len(magic))])):
			return nil, fmt.Errorf("the peer is not a Spindle node: it began with %q", buf[:have])
		case err == nil:
		case have > 0 || errors.Is(err, os.ErrDeadlineExceeded):
			return nil, broken(err)
		case s.dialer:
			return nil, fmt.Errorf("no answer, so the peer is closing or is not a Spindle node: %w", broken(err))
		default:
			return nil, ErrProbe
		}
	}
	return buf[len(magic):], nil
}
