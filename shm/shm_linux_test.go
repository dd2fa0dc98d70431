package shm

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/ring"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/plugintest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) { plugintest.Run(t, Plugin(), plugintest.Options{}) }

func TestASegmentCannotBeResized(t *testing.T) {
	f, err := createSegment()
	require.NoError(t, err)
	defer f.Close()
	require.ErrorIs(t, f.Truncate(0), unix.EPERM)
	require.ErrorIs(t, f.Truncate(2*ring.SegmentBytes), unix.EPERM)
}

func TestASegmentThatCouldFaultIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		size, seals int
		want        string
	}{
		"unsealed": {ring.SegmentBytes, unix.F_SEAL_GROW, "not a sealed memfd"},
		"short":    {4096, seals, "has 4096 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
			require.NoError(t, err)
			f := os.NewFile(uintptr(fd), name)
			defer f.Close()
			require.NoError(t, f.Truncate(int64(c.size)))
			_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, c.seals)
			require.NoError(t, err)
			_, err = mapSegment(f)
			require.ErrorContains(t, err, c.want)
		})
	}
}

func TestTrimGivesPagesBackButKeepsUnreadFrames(t *testing.T) {
	f, err := createSegment()
	require.NoError(t, err)
	defer f.Close()
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	var ends [2]*link
	for i := range ends {
		segment, err := mapSegment(f)
		require.NoError(t, err)
		if i == 0 {
			ring.Format(segment)
		}
		ends[i] = newLink(segment, sockets[i], i == 1)
		defer func() { require.NoError(t, ends[i].Close()) }()
	}
	resident := func() int64 {
		var st unix.Stat_t
		require.NoError(t, unix.Fstat(int(f.Fd()), &st))
		return st.Blocks * 512
	}
	a, b := ends[0], ends[1]
	idle := resident()

	payload := make([]byte, plugins.MaxFrame)
	payload[len(payload)-1] = 7
	for range 2 {
		require.Equal(t, plugins.Sent, a.Send(plugins.Header{Op: 1}, payload))
		a.Trim()
		frame, err := b.Recv()
		require.NoError(t, err)
		require.Equal(t, payload, frame.Data)
		require.True(t, b.Duplex.Arm(false))
		require.Greater(t, resident(), int64(len(payload)))
		a.Trim()
		require.LessOrEqual(t, resident(), idle)
	}
}

func TestAMeetingAdmitsOnlyTheDiallersToken(t *testing.T) {
	note := make([]byte, meetingBytes)
	copy(note, rand.Text())
	copy(note[tokenBytes:], "the right token!")
	m := parseMeeting(note)
	socket := func() int {
		fd, err := newSocket()
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, unix.Close(fd)) })
		return fd
	}
	listener := socket()
	require.NoError(t, unix.Bind(listener, m.address()))
	require.NoError(t, unix.Listen(listener, meetingBacklog))
	visit := func(token string) {
		fd := socket()
		require.NoError(t, unix.Connect(fd, m.address()))
		require.NoError(t, unix.Send(fd, []byte(token), 0))
	}

	visit("the wrong token!")
	_, err := m.admit(listener)
	require.ErrorContains(t, err, "did not come")

	visit("")
	visit("the right token!")
	fd, err := m.admit(listener)
	require.NoError(t, err)
	require.NoError(t, unix.Close(fd))
}
