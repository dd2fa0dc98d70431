package datagram

import (
	"encoding/binary"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

// void is a port on which nothing arrives.
type void struct{ Port }

func (void) Push() error   { return nil }
func (void) Pending() bool { return false }

type voidRoute struct{}

func (voidRoute) Queue([]byte) bool { return true }
func (voidRoute) Close()            {}

// victim returns a link with no goroutine behind it. It has sent a few datagrams,
// and has more to send.
func victim() *link {
	e := &endpoint{port: void{}, links: map[uint64]*link{}, pool: pool{mtu: MinMTU}, limits: Limits{MTU: MinMTU}}
	e.born, e.timer = time.Now(), time.NewTimer(tick)
	l := e.newLink()
	l.aim(voidRoute{}, offer{mtu: MinMTU})
	l.out.limit += serial(l.window)
	l.Send(plugins.Header{}, make([]byte, 100*MinMTU))
	return l
}

// honest is the header of the first datagram from a peer that has had none.
var honest = header{kind: kindData, seq: firstSerial, stamp: firstSerial + 1, ack: firstSerial, echo: firstSerial, share: span}

func encode(h header, payload []byte) []byte {
	b := make([]byte, headerSize)
	h.put(b)
	return append(b, payload...)
}

func record(size uint32, data int) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, size), make([]byte, recordHeader-4+data)...)
}

// inject gives l a datagram as though it had the link's id.
func (l *link) inject(b []byte) {
	b = append([]byte(nil), b...)
	if len(b) >= headerSize {
		binary.LittleEndian.PutUint64(b[8:], l.id)
	}
	l.e.mu.Lock()
	defer l.e.unlock()
	l.e.dispatch(b)
}

func TestAViolationEndsTheLinkAndNamesItsCause(t *testing.T) {
	fine := record(1, 1)
	for _, c := range []struct {
		spoil   func(*header)
		payload []byte
		cause   string
	}{
		{func(h *header) { h.ack += firstFlight + 1 }, fine, "which was not sent"},
		{func(h *header) { h.echo += firstFlight + 1 }, fine, "which was not sent"},
		{func(h *header) { h.room = 60000 }, fine, "offers room for 60000"},
		{func(h *header) { h.share = 0 }, fine, "0 at once"},
		{func(h *header) { h.seq += span }, fine, "promised no room"},
		{func(*header) {}, nil, "datagram with 0 bytes"},
		{func(*header) {}, make([]byte, MinMTU), "datagram with 256 bytes"},
		{func(*header) {}, make([]byte, 15), "15 bytes of a frame's header"},
		{func(*header) {}, record(plugins.MaxFrame+1, 0), "a frame of 262145 bytes"},
	} {
		l, h := victim(), honest
		c.spoil(&h)
		l.inject(encode(h, c.payload))
		for range 2 {
			_, err := l.Recv()
			require.ErrorContains(t, err, c.cause)
		}
	}
}

func TestAPeerCannotMakeALinkStoreMoreThanItsWindow(t *testing.T) {
	l, h := victim(), honest
	for range 2 * l.window {
		l.inject(encode(h, record(200, 200)))
		h.seq++
	}
	require.Equal(t, l.window, l.in.ready.len+l.in.early.len)
	require.ErrorContains(t, l.err, "promised no room")
}

type cannedSession struct {
	plugins.Session
	note []byte
}

func (cannedSession) Send([]byte, ...*os.File) error      { return nil }
func (s cannedSession) Recv() ([]byte, []*os.File, error) { return s.note, nil, nil }

func TestAnotherVersionIsNamed(t *testing.T) {
	_, err := exchange(cannedSession{note: []byte{version + 1}}, nil)
	require.ErrorContains(t, err, "speaks version 2 of the datagram protocol, and this node 1")
}

func FuzzHeaderAndOfferSurviveARoundTrip(f *testing.F) {
	f.Add(encode(honest, nil))
	f.Add(offer{mtu: 1024, link: 7, address: []byte("there")}.encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		if h, ok := parseHeader(b); ok {
			require.Equal(t, b, encode(h, b[headerSize:]))
		}
		if o, err := parseOffer(b); err == nil {
			require.Equal(t, b[1:], o.encode()[1:])
		}
	})
}

// The input is a series of datagrams, each after a byte with its length.
func FuzzNoDatagramUpsetsALink(f *testing.F) {
	var seed []byte
	for i, payload := range [][]byte{record(3, 3), record(60, 20), make([]byte, 40), nil} {
		h := honest
		h.seq, h.ack, h.echo, h.held = h.seq+serial(i^1), h.ack+serial(i/2), h.echo+serial(2*i), 0b10100
		if payload == nil {
			h.kind = kindGoodbye
		}
		seed = append(append(seed, byte(headerSize+len(payload))), encode(h, payload)...)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		l := victim()
		for len(b) != 0 {
			n := min(int(b[0]), len(b)-1)
			l.inject(b[1:][:n])
			if b = b[1+n:]; n%2 == 1 {
				l.timeOut()
			}
			if frame, _ := l.Recv(); frame != nil {
				require.LessOrEqual(t, len(frame.Data), plugins.MaxFrame)
			}
			var fates [arrived + 1]int
			for p := l.out.packets.head; p != nil; p = p.next {
				fates[p.fate]++
			}
			require.Equal(t, [2]int{fates[flying], fates[lost]}, [2]int{l.out.flying, l.out.lost})
			require.LessOrEqual(t, l.out.packets.len-fates[unsent], span)
			require.LessOrEqual(t, l.in.early.len, span)
		}
	})
}
