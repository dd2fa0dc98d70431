package standin

// What a Driver shares with CUDA is tested in package cuda. This is what it adds.

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/internal/device"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scene is a copy of "1234" to the device that has been started.
type scene struct {
	*Driver
	p            uintptr
	host, behind []byte
	copy         device.Copy
}

func newScene(t *testing.T) (s scene) {
	var errs [4]error
	s.Driver = New()
	s.p, errs[0] = s.Alloc(4)
	s.behind, errs[1] = Bytes(s.p, 4)
	s.host, errs[2] = s.AllocHost(4)
	copy(s.host, "1234")
	s.copy, errs[3] = s.ToDevice(s.p, s.host)
	require.NoError(t, errors.Join(errs[:]...))
	return s
}

func (s scene) close() error { return errors.Join(s.Free(s.p), s.FreeHost(s.host), s.Close()) }

func TestACopyMovesNothingBeforeItsSecondPoll(t *testing.T) {
	s := newScene(t)
	for _, want := range []string{"\xdb\xdb\xdb\xdb", "1234"} {
		ended, err := s.copy.Poll()
		require.NoError(t, err)
		assert.Equal(t, want == "1234", ended)
		assert.Equal(t, want, string(s.behind))
	}
	assert.Equal(t, 1, s.Stats().Calls[ToDevice])
	assert.Equal(t, 4, s.Stats().Bytes[ToDevice])
	assert.NoError(t, s.close())
}

func TestAHeldCopyEndsOnlyWhenItIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t)
		release := s.Hold()
		ended := make(chan error, 1)
		go func() { ended <- s.copy.Wait() }()
		synctest.Wait()
		assert.Empty(t, ended)
		release()
		assert.NoError(t, <-ended)
		assert.NoError(t, s.close())
	})
}

func TestACallFailsFromTheChosenOneOn(t *testing.T) {
	s, planted := newScene(t), errors.New("planted")
	s.Fail(End, 1, planted)
	require.NoError(t, s.copy.Wait())
	copy(s.host, "abcd")
	c, err := s.ToDevice(s.p, s.host)
	require.NoError(t, err)
	assert.ErrorIs(t, c.Wait(), planted)
	assert.Equal(t, "ab34", string(s.behind))
	assert.NoError(t, s.close())
}

func TestCloseReportsEachMisuse(t *testing.T) {
	second := func(_ device.Copy, err error) error { return err }
	for want, misuse := range map[string]func(scene) error{
		"during a copy":            func(s scene) error { return s.Free(s.p) },
		"FreeHost during":          func(s scene) error { return s.FreeHost(s.host) },
		"no whole result":          func(s scene) error { return s.FreeHost(s.host[:2]) },
		"AllocHost did not return": func(s scene) error { return second(s.ToHost(make([]byte, 4), s.p)) },
		"no allocation holds":      func(s scene) error { return second(s.ToHost(s.host, s.p+1)) },
		"overlap":                  func(s scene) error { return second(s.Move(s.p, s.p+1, 2)) },
		"not mapped":               func(s scene) error { return s.Unmap(s.p) },
		"told of its end":          func(s scene) error { return errors.Join(s.copy.Wait(), s.copy.Wait()) },
	} {
		s := newScene(t)
		assert.ErrorContains(t, misuse(s), want)
		assert.ErrorContains(t, s.Close(), want)
	}
}

func TestCloseReportsLeaksAndFreesTheirAddresses(t *testing.T) {
	s := newScene(t)
	assert.ErrorContains(t, s.Close(), "1 allocations, 0 mappings, 1 copies and 4 pinned bytes")
	next := newScene(t)
	assert.Equal(t, s.p, next.p)
	require.NoError(t, next.copy.Wait())
	assert.NoError(t, next.close())
}
