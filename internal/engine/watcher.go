package engine

import (
	"github.com/spindle-go/spindle/internal/watch"
)

// watcher waits for the descriptors of armed links.
type watcher struct {
	set   *watch.Set // made for the first descriptor
	conns map[int]*Conn
	fired func(fd int)
}

// watching is a connection's entry in the watcher.
type watching struct {
	fd                    int
	known, waiting, write bool
}

// waker is a connection as its link sees it.
type waker Conn

func (w *waker) Wake() { (*Conn)(w).request(commandPoll) }

func (w *waker) Watching() bool { return w.watch.waiting }

func (w *waker) Watch(fd int, write bool) error {
	return w.place(fd, write, func(s *watch.Set) error { return s.Watch(fd, write) })
}

func (w *waker) WatchEach(fd int) error {
	return w.place(fd, false, func(s *watch.Set) error { return s.WatchEach(fd) })
}

func (w *waker) place(fd int, write bool, start func(*watch.Set) error) error {
	if w.watch.waiting && w.watch.write == write {
		return nil
	}
	e := w.e
	if e.watcher.set == nil {
		set, err := watch.New(e.descriptorsReady)
		if err != nil {
			return err
		}
		e.watcher = watcher{set: set, conns: map[int]*Conn{}, fired: e.descriptorFired}
	}
	if err := start(e.watcher.set); err != nil {
		return err
	}
	if !w.watch.known {
		e.watcher.conns[fd] = (*Conn)(w)
	}
	w.watch = watching{fd: fd, known: true, waiting: true, write: write}
	return nil
}

func (e *Engine) unwatch(c *Conn) {
	if !c.watch.known {
		return
	}
	e.watcher.set.Forget(c.watch.fd)
	delete(e.watcher.conns, c.watch.fd)
	c.watch = watching{}
}

// descriptorsReady runs on the watcher's goroutine.
func (e *Engine) descriptorsReady() {
	e.lock()
	defer e.mu.Unlock()
	e.harvest()
	e.rouse()
}

func (e *Engine) harvest() {
	if e.watcher.set != nil {
		e.watcher.set.Harvest(e.watcher.fired)
	}
}

func (e *Engine) descriptorFired(fd int) {
	if c := e.watcher.conns[fd]; c != nil && c.watch.waiting {
		c.watch.waiting = e.watcher.set.Standing(fd)
		e.heat(c)
	}
}
