package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spindle-go/spindle"
)

// Test is a kind of measurement.
type Test string

// The tests. Rate and Bandwidth run the same loop, and differ in their default
// sizes and in what they report.
const (
	Latency   Test = "latency"
	Rate      Test = "rate"
	Bandwidth Test = "bandwidth"
)

// Tests lists every test.
func Tests() []Test { return []Test{Latency, Rate, Bandwidth} }

// DefaultSizes lists the payload sizes to measure when the user names none.
func (t Test) DefaultSizes() []int {
	switch t {
	case Latency:
		return []int{0, 8, 1 << 10, 64 << 10}
	case Rate:
		return []int{8, 1 << 10}
	default:
		return []int{64 << 10, 1 << 20, 16 << 20}
	}
}

// answerTimeout bounds the wait for a listener that ignores the request.
const answerTimeout = 10 * time.Second

// Measure runs one test against Serve. The timed pass lasts for about duration,
// and for one message at least.
func Measure(ctx context.Context, conn *spindle.Conn, test Test, size int, duration time.Duration) (Result, error) {
	d := dialler{conn: conn, test: test, out: make([]byte, size)}
	if test == Latency {
		d.in = make([]byte, size)
	}
	if err := d.ask(ctx); err != nil {
		return Result{}, err
	}
	var last Result
	for _, p := range passes {
		var err error
		if last, err = d.run(ctx, p, duration/10*time.Duration(p.tenths)); err != nil {
			return Result{}, d.explain(ctx, err)
		}
	}
	return last, nil
}

// dialler is the leading side of one measurement.
type dialler struct {
	conn    *spindle.Conn
	test    Test
	out, in []byte
}

func (d *dialler) ask(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	err := sendControl(ctx, d.conn, tagRequest, request{Version: version, Test: d.test, Size: len(d.out)})
	if err == nil {
		_, err = d.awaitReply(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer in %v: is %q running 'spindle bench --listen'?", answerTimeout, d.conn.PeerName())
	}
	return err
}

func (d *dialler) awaitReply(ctx context.Context) (reply, error) {
	r, err := recvControl[reply](ctx, d.conn, tagReply)
	if err == nil && r.Error != "" {
		err = fmt.Errorf("the listener gave up: %q", r.Error)
	}
	return r, err
}

// explain replaces a bare close by the reason that the listener sent before it.
func (d *dialler) explain(ctx context.Context, err error) error {
	if !errors.Is(err, io.EOF) && !errors.Is(err, spindle.ErrClosed) {
		return err
	}
	if r, err := d.awaitReply(ctx); r.Error != "" {
		return err
	}
	return errors.New("the listener closed the connection")
}

func (d *dialler) run(ctx context.Context, p pass, duration time.Duration) (Result, error) {
	result := Result{Test: d.test, Plugin: d.conn.Plugin(), Size: len(d.out)}
	var err error
	if d.test == Latency {
		trips := new(histogram)
		if result.Messages, err = d.pingPong(ctx, p, duration, trips); err != nil {
			return result, err
		}
		result.HalfTrip = halfTrip(trips)
		return result, d.finish(ctx, result.Messages)
	}
	start := time.Now()
	if result.Messages, err = d.stream(ctx, p, duration); err != nil {
		return result, err
	}
	if err := d.finish(ctx, result.Messages); err != nil {
		return result, err
	}
	result.setThroughput(time.Since(start))
	return result, nil
}

// pingPong times each round trip from one Send's return to the next's. So it
// reads the clock once per trip, and does so while the message is in flight.
func (d *dialler) pingPong(ctx context.Context, p pass, duration time.Duration, trips *histogram) (uint64, error) {
	conn, out, in := d.conn, d.out, d.in
	start := time.Now()
	var before time.Duration
	for seq := uint64(0); ; seq++ {
		p.write(out, seq)
		if err := conn.Send(ctx, tagData, out); err != nil {
			return 0, err
		}
		now := time.Since(start)
		if seq > 0 {
			trips.add(now - before)
		}
		before = now
		status, err := conn.Recv(ctx, spindle.Match{Tag: tagData}, in)
		if err != nil {
			return 0, err
		}
		if status.N != len(in) || !p.holds(in, seq) {
			return 0, corrupt(seq)
		}
		if now >= duration && seq > 0 {
			return seq + 1, nil
		}
	}
}

// stream reads the clock once per burst, which is long enough to hide its cost.
func (d *dialler) stream(ctx context.Context, p pass, duration time.Duration) (uint64, error) {
	const burstBytes, burstMessages = 256 << 10, 1024
	conn, out := d.conn, d.out
	burst := min(burstBytes/(len(out)+1)+1, burstMessages)
	start := time.Now()
	for seq := uint64(0); ; {
		for range burst {
			p.write(out, seq)
			if err := conn.Send(ctx, tagData, out); err != nil {
				return 0, err
			}
			seq++
		}
		if time.Since(start) >= duration {
			return seq, nil
		}
	}
}

// finish ends a pass, and returns once the listener has received all of it.
func (d *dialler) finish(ctx context.Context, sent uint64) error {
	if err := d.conn.Send(ctx, tagData, endMarker(len(d.out))); err != nil {
		return err
	}
	r, err := d.awaitReply(ctx)
	if err == nil && r.Messages != sent {
		err = fmt.Errorf("sent %d messages, but the listener received %d", sent, r.Messages)
	}
	return err
}
