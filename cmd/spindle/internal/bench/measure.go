package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spindle-go/spindle"
)

// answerTimeout bounds the wait for a listener that ignores the request.
const answerTimeout = 10 * time.Second

// Measure runs one test against Serve. The timed pass lasts for about duration,
// and for one message at least.
func Measure(ctx context.Context, node *spindle.Node, conn *spindle.Conn, test Test, size int, duration time.Duration) (Result, error) {
	d := dialler{conn: conn, test: test, size: size}
	defer d.close()
	if err := d.open(ctx, node); err != nil {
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
	windows
	conn *spindle.Conn
	test Test
	size int
	// For Get, out is what the listener's window should hold.
	out, in []byte
	// batch is the size of fetch's next batches, and added counts its FetchAdds.
	batch int
	added uint64
}

// open makes the test's buffers and windows, and has the listener agree to it.
func (d *dialler) open(ctx context.Context, node *spindle.Node) (err error) {
	r := request{Version: d.test.version(), Test: d.test, Size: d.size}
	if d.test != Loan {
		d.out = make([]byte, d.size)
	}
	switch d.test {
	case Latency:
		d.in = make([]byte, d.size)
	case Get:
		d.in = make([]byte, d.size)
		fill(d.out, windowSeq)
	case Put:
		if r.Key, err = d.alloc(node, d.size, spindle.AccessWrite); err != nil {
			return err
		}
	}
	answer, err := d.ask(ctx, r)
	if err != nil || !slices.Contains([]Test{Put, Get, Atomic}, d.test) {
		return err
	}
	return d.attach(ctx, d.conn, answer.Key)
}

func (d *dialler) ask(ctx context.Context, r request) (answer reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if err = sendControl(ctx, d.conn, tagRequest, r); err == nil {
		answer, err = d.awaitReply(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer in %v: is %q running 'spindle bench --listen'?", answerTimeout, d.conn.PeerName())
	}
	return answer, err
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
	result := Result{Test: d.test, Plugin: d.conn.Plugin(), Size: d.size}
	var err error
	start := time.Now()
	switch d.test {
	case Rate, Bandwidth:
		result.Messages, err = d.stream(ctx, p, duration)
	case Get, Atomic:
		err = d.fetch(ctx, p, duration, &result)
	default:
		err = d.bounce(ctx, p, duration, &result)
	}
	if err != nil {
		return result, err
	}
	if d.test == Put || d.test == Get {
		result.Direct = new(d.remote.Direct()) // after the last pass the window is closed
	}
	err = d.finish(ctx, result.Messages)
	if d.test == Rate || d.test == Bandwidth {
		result.setThroughput(time.Since(start))
	}
	return result, err
}

// bounce runs a test that is timed by its round trips.
func (d *dialler) bounce(ctx context.Context, p pass, duration time.Duration, result *Result) (err error) {
	trips := new(histogram)
	switch d.test {
	case Put:
		result.Messages, err = d.putPass(ctx, p, duration, trips)
	case Loan:
		side := &lender{conn: d.conn, pass: p, size: d.size}
		result.Messages, err = serveRally(ctx, side, duration, trips)
		result.Shared, result.Payload = new(!side.copied), untouched
	default:
		result.Messages, err = d.pingPong(ctx, p, duration, trips)
	}
	if err == nil {
		result.Times = timesOf(trips, 2)
	}
	return err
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
	tag := tagData
	if d.test == Loan {
		tag = loanTag(sent)
	}
	if err := d.conn.Send(ctx, tag, endMarker(d.size)); err != nil {
		return err
	}
	r, err := d.awaitReply(ctx)
	if err == nil && r.Messages != sent && d.test != Get {
		err = fmt.Errorf("sent %d messages, but the listener received %d", sent, r.Messages)
	}
	return err
}
