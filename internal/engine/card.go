package engine

import (
	"errors"

	"github.com/spindle-go/spindle/plugins"
)

// card is a link's hardware, which serves windows and offers alike.
type card struct {
	plugins.Accessor
	device    plugins.DeviceAccessor // the same, or nil
	limits    plugins.AccessLimits
	jobs      fifo[bool] // those under way: whether each is a fetch
	completed uint64

	offers  fifo[offer]
	fetches fifo[fetch]
	scratch [8 + plugins.MaxToken]byte
}

func newCard(link plugins.Link) *card {
	a, ok := link.(plugins.Accessor)
	if !ok {
		return nil
	}
	limits := a.Limits()
	limits.MaxBytes, limits.ReadFrom = max(limits.MaxBytes, 8), max(limits.ReadFrom, 1)
	device, _ := link.(plugins.DeviceAccessor)
	return &card{Accessor: a, device: device, limits: limits}
}

func (k *card) post(job plugins.Operation, isFetch bool) error {
	err := k.Post(job)
	if err == nil {
		k.jobs.push(isFetch)
	}
	return err
}

func (k *card) postDevice(job plugins.Operation, local plugins.DeviceMemory, isFetch bool) error {
	if k.device == nil {
		return errors.ErrUnsupported
	}
	err := k.device.PostDevice(job, local)
	if err == nil {
		k.jobs.push(isFetch)
	}
	return err
}

// working reports whether a job is under way. k may be nil.
func (k *card) working() bool { return k != nil && k.jobs.len() != 0 }

// offering reports whether the peer has yet to answer an offer. k may be nil.
func (k *card) offering() bool { return k != nil && k.offers.len() != 0 }

// reap acts on the jobs that have completed, with tx held.
func (c *Conn) reap() {
	k := c.card
	for done := k.Completed(); k.completed != done && k.jobs.len() != 0; k.completed++ {
		if k.jobs.pop() {
			c.fetchDone()
		} else {
			c.pieceDone()
		}
	}
}

// dropExtensions is part of letting go of a link. The hardware has been halted,
// so what it was using can be given back.
func (c *Conn) dropExtensions(k *card) {
	if k != nil {
		c.dropOffers(k)
	}
	for _, a := range c.attachments {
		if a.closeRoute(); c.ended || a.window.closed {
			a.end()
		}
	}
	c.dropRoutes()
	c.dropBuffers()
	if c.ended {
		c.dropShares()
		for _, a := range c.answers.queue.all() {
			a.served.release()
		}
		c.answers = answers{}
	}
}
