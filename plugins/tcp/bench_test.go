package tcp

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/plugintest"
)

// duet runs two spinning goroutines on the ends of a loopback connection.
func duet(b *testing.B, first, second func(*link)) {
	if runtime.GOMAXPROCS(0) < 2 {
		b.Skip("both ends spin, which takes two processors")
	}
	x, y := plugintest.Pair(b, Plugin(), plugintest.Options{Network: "tcp"})
	for _, l := range []plugins.Link{x, y} {
		l.Start(new(idleWaker))
		b.Cleanup(func() { _ = l.Close() })
	}
	b.ReportAllocs()
	b.ResetTimer()
	var peer sync.WaitGroup
	peer.Go(func() { second(y.(*link)) })
	first(x.(*link))
	peer.Wait()
	b.StopTimer()
}

func (l *link) spinSend(h plugins.Header, data []byte) {
	for l.Send(h, data) == plugins.Full {
		l.Flush()
	}
}

func (l *link) spinFlush() {
	for flushed := false; !flushed; {
		flushed = l.Flush()
	}
}

func (l *link) spinRecv() *plugins.Frame {
	for {
		if f, err := l.Recv(); err != nil {
			panic(err)
		} else if f != nil {
			return f
		}
	}
}

func (l *link) spinSendBulk(data []byte) {
	for len(data) > 0 {
		data = data[l.SendBulk(plugins.Header{}, data):]
	}
}

// spinRecvBulk fills dst as the engine does, and hands other frames to other.
func (l *link) spinRecvBulk(dst []byte, other func(*plugins.Frame)) {
	for len(dst) > 0 {
		n := l.Fill(dst)
		if n == 0 {
			switch f, err := l.Recv(); {
			case err != nil:
				panic(err)
			case f == nil:
			case f.Op == 0:
				n = copy(dst, f.Data)
			default:
				other(f)
			}
		}
		dst = dst[n:]
	}
}

// spinAll moves p with bare system calls: the floor for a link.
func spinAll(call func(int, []byte) (int, unix.Errno), fd int, p []byte) {
	for len(p) > 0 {
		if n, errno := call(fd, p); errno == 0 {
			p = p[n:]
		}
	}
}

func benchmarkPingPong(b *testing.B, ping, pong func(*link)) {
	repeat := func(first, second func(*link)) func(*link) {
		return func(l *link) {
			for range b.N {
				first(l)
				second(l)
			}
		}
	}
	duet(b, repeat(ping, pong), repeat(pong, ping))
	b.ReportMetric(float64(b.Elapsed())/float64(2*b.N), "ns/half-trip")
}

func BenchmarkPingPong(b *testing.B) {
	for _, size := range []int{8, 1 << 10, 64 << 10} {
		data := make([]byte, size)
		b.Run(fmt.Sprint("link/", size), func(b *testing.B) {
			benchmarkPingPong(b, func(l *link) {
				l.spinSend(plugins.Header{}, data)
				l.spinFlush()
			}, func(l *link) { l.spinRecv() })
		})
		b.Run(fmt.Sprint("bare/", size), func(b *testing.B) {
			dst := make([]byte, size) // the ends take turns with it
			benchmarkPingPong(b, func(l *link) { spinAll(send, l.fd, data) }, func(l *link) { spinAll(recv, l.fd, dst) })
		})
	}
}

func BenchmarkRate(b *testing.B) {
	for _, size := range []int{8, 1 << 10, 64 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			data := make([]byte, size)
			b.SetBytes(int64(size))
			duet(b, func(l *link) {
				for range b.N {
					l.spinSend(plugins.Header{}, data)
				}
				l.spinFlush()
			}, func(l *link) {
				for range b.N {
					l.spinRecv()
				}
			})
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "frames/s")
		})
	}
}

const messageBytes = 1 << 20

// touched returns memory that has been written, so it is not all one page.
func touched() []byte { return slices.Repeat([]byte{1}, messageBytes) }

// A small frame follows every message, and its time in transit is reported.
func BenchmarkBandwidth(b *testing.B) {
	src, dst := touched(), touched()
	b.Run("link", func(b *testing.B) {
		b.SetBytes(messageBytes)
		delays := make([]time.Duration, 0, b.N)
		note := func(f *plugins.Frame) { delays = append(delays, monotonic()-time.Duration(f.Arg)) }
		duet(b, func(l *link) {
			for range b.N {
				l.spinSendBulk(src)
				l.spinSend(plugins.Header{Op: 1, Arg: uint64(monotonic())}, nil)
			}
			l.spinFlush()
		}, func(l *link) {
			for range b.N {
				l.spinRecvBulk(dst, note)
			}
			note(l.spinRecv())
		})
		slices.Sort(delays)
		b.ReportMetric(float64(delays[len(delays)/2].Microseconds()), "p50-delay-µs")
		b.ReportMetric(float64(delays[len(delays)*99/100].Microseconds()), "p99-delay-µs")
	})
	b.Run("bare", func(b *testing.B) {
		b.SetBytes(messageBytes)
		duet(b, func(l *link) {
			for range b.N {
				spinAll(send, l.fd, src)
			}
		}, func(l *link) {
			for range b.N {
				spinAll(recv, l.fd, dst)
			}
		})
	})
}
