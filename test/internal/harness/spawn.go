package harness

import (
	"os"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"
)

// Spawn starts one more process in the peer's role, with that Index, in a scene
// that is Apart and Unconnected. It is not among Peers and takes no part in Sync.
// Kill or Finish ends it and frees all that the main side held for it; one that
// is left when the scene ends is killed. Only the main side's own goroutine may
// spawn and end peers.
func (s *Side) Spawn(index int) *Peer {
	st := s.stage
	require.True(s, s.IsMain() && st.scene.Apart && st.scene.Unconnected, "Spawn is for the main side of a scene that is Apart and Unconnected")
	process, err := st.scene.startProcess(st.t.Name(), strconv.Itoa(index), os.Environ(), os.Stderr, st.hungUp)
	require.NoError(s, err)
	p := &Peer{Line: &Line{s, process.pipe}, process: process}
	s.spawned = append(s.spawned, p)
	return p
}

// Finish waits for a spawned peer to play its role to the end, close its node
// and find no leak.
func (p *Peer) Finish() {
	Hear[bool](p.Line, stepEnd)
	p.pipe.over.Store(true)
	Tell(p.Line, stepEnd, false)
	err := p.process.finish(3 * grace)
	p.forget()
	require.NoError(p.side, err)
}

// forget lets go of a spawned peer that has ended.
func (p *Peer) forget() {
	s := p.side
	if i := slices.Index(s.spawned, p); i >= 0 {
		s.spawned = slices.Delete(s.spawned, i, i+1)
		p.pipe.close()
	}
}

func (s *Side) killSpawned() {
	for _, p := range s.spawned {
		p.pipe.close()
		p.process.kill()
	}
	s.spawned = nil
}
