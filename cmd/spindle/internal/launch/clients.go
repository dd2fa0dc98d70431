package launch

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/jobwire"
)

const (
	// maxUnsent replies wait for a client that does not read: one for each other
	// rank's restart is the most that is of any use.
	maxUnsent = jobwire.MaxRanks
	// acceptPause is the wait when descriptors have run out.
	acceptPause = 50 * time.Millisecond
)

// client is a connection to the keeper's socket. Its fields are the loop's.
type client struct {
	keeper *keeper
	socket *net.UnixConn
	conn   *jobwire.Conn[jobwire.Reply, jobwire.Request]

	unsent    []jobwire.Reply
	sending   bool
	dismissed bool // it is closed once unsent is empty
	asked     bool
	// rank has said Hello or Tether on it.
	rank *process
	// spawned is the job that it has asked for, until it has noted the answer.
	spawned *jobState
}

func (k *keeper) accept() {
	for {
		socket, err := k.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		c := &client{keeper: k, socket: socket, conn: jobwire.NewConn[jobwire.Reply, jobwire.Request](socket)}
		if jobwire.CheckUser(socket) != nil {
			c.conn.Close() // its own check tells it why
			continue
		}
		k.events <- func() { k.clients[c] = true }
		go c.read()
	}
}

func (c *client) read() {
	k := c.keeper
	for {
		request, err := c.conn.Recv()
		if err != nil {
			k.events <- func() { k.hungUp(c, err) }
			return
		}
		k.events <- func() {
			if err := k.serve(c, request); err != nil {
				c.refuse(err)
			}
		}
	}
}

// send never blocks the loop.
func (c *client) send(reply jobwire.Reply) {
	switch {
	case c.dismissed:
	case len(c.unsent) == maxUnsent:
		c.close()
	default:
		c.unsent = append(c.unsent, reply)
		c.flush()
	}
}

func (c *client) flush() {
	switch {
	case c.sending:
	case len(c.unsent) > 0:
		reply := c.unsent[0]
		c.unsent, c.sending = c.unsent[1:], true
		go func() {
			_ = c.conn.Send(reply) // read sees the end too
			c.keeper.events <- func() {
				c.sending = false
				c.flush()
			}
		}()
	case c.dismissed:
		c.close()
	}
}

func (c *client) answer(reply jobwire.Reply) {
	c.send(reply)
	c.dismiss()
}

func (c *client) refuse(err error) { c.answer(jobwire.Reply{Error: err.Error()}) }

func (c *client) dismiss() {
	c.dismissed = true
	c.flush()
}

func (c *client) close() {
	c.dismissed, c.unsent = true, nil
	c.keeper.hangUps.forget(c)
	c.conn.Close()
	delete(c.keeper.clients, c)
}

// noteHangUps takes the ranks' departures in the order in which they happened.
func (k *keeper) noteHangUps() {
	for _, c := range k.hangUps.take() {
		k.depart(c.rank)
	}
}

func (k *keeper) hungUp(c *client, err error) {
	if c.rank != nil {
		k.noteHangUps()
		k.depart(c.rank)
		k.progress(c.rank.job)
	}
	if j := c.spawned; j != nil {
		j.told = true
		k.stop(j, unix.SIGTERM, "was given up by the rank that spawned it")
	}
	c.refuse(err)
}
