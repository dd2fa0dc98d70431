package datatype

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle"
)

// SendSlice is [spindle.Conn.Send] for the memory of data, padding included.
func SendSlice[T any](ctx context.Context, c *spindle.Conn, tag spindle.Tag, data []T) error {
	l, err := Of[T]()
	if err != nil {
		return err
	}
	mem := memory(data)
	c.Space().LabelSends(tag, len(mem), l)
	return c.Send(ctx, tag, mem)
}

// RecvSlice is [spindle.Conn.Recv] into the memory of buf. The status counts
// bytes. A message that ends inside an element is consumed, and is an error.
func RecvSlice[T any](ctx context.Context, c *spindle.Conn, m spindle.Match, buf []T) (spindle.Status, error) {
	l, err := Of[T]()
	if err != nil {
		return spindle.Status{}, err
	}
	mem := memory(buf)
	c.Space().LabelRecvs(m, len(mem), l)
	st, err := c.Recv(ctx, m, mem)
	if err != nil {
		l.normalize(mem, len(buf)) // a transfer that failed may have written any of it
		return st, err
	}
	if st.N == 0 {
		return st, nil
	}
	l.normalize(mem, (st.N-1)/l.extent+1)
	if st.N%l.extent != 0 {
		return st, fmt.Errorf("datatype: receive from %s: %d bytes are no whole number of %s, which has %d", c, st.N, l, l.extent)
	}
	return st, nil
}

// SendLayout is [spindle.Conn.Send] for the packed form of one instance of l,
// whose offset 0 is data[0]. If l is one [Layout.Run], it is sent from where it lies.
func SendLayout[T any](ctx context.Context, c *spindle.Conn, tag spindle.Tag, data []T, l *Layout) error {
	mem, err := checked(data, l)
	if err != nil {
		return err
	}
	c.Space().LabelSends(tag, l.size, l)
	if at, ok := l.Run(); ok {
		return c.Send(ctx, tag, mem[at:at+l.size])
	}
	packed := getScratch(l.size)
	defer packed.release()
	l.plan.pack(packed.bytes, mem, 0)
	return c.Send(ctx, tag, packed.bytes)
}

// RecvLayout is [spindle.Conn.Recv] into one instance of l, whose offset 0 is
// buf[0]. The status counts packed bytes. A shorter message fills the first
// values; a longer one fills all, and gives [spindle.ErrTruncated]. If l does not
// fit buf, no message is consumed.
//
// The types in l are not compared with T, so describe each bool as a [Bool].
func RecvLayout[T any](ctx context.Context, c *spindle.Conn, m spindle.Match, buf []T, l *Layout) (spindle.Status, error) {
	mem, err := checked(buf, l)
	if err != nil {
		return spindle.Status{}, err
	}
	c.Space().LabelRecvs(m, l.size, l)
	if at, ok := l.Run(); ok {
		return c.Recv(ctx, m, mem[at:at+l.size])
	}
	packed := getScratch(l.size)
	defer packed.release()
	st, err := c.Recv(ctx, m, packed.bytes)
	if err == nil || errors.Is(err, spindle.ErrTruncated) {
		l.plan.unpack(mem, packed.bytes[:st.N], 0)
	}
	return st, err
}

// checked returns the memory of s, if a message with the layout l fits it.
func checked[T any](s []T, l *Layout) ([]byte, error) {
	mem, err := Bytes(s)
	if err != nil {
		return nil, err
	}
	return mem, l.checkMessage(len(mem))
}
