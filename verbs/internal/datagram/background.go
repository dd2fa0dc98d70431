package datagram

import (
	"sync"
	"time"
)

// background serves a port while no engine polls it.
//
// At all times the port has been asked to notify, or the timer is set. A
// notification costs an interrupt and a thread's wake-up, so while an engine polls
// and datagrams flow none is asked for, and the timer looks in every tick instead.
type background struct {
	listening bool   // Notify has been called, and Wait has not returned since
	arrivals  uint64 // counts datagrams
	lastSeen  uint64 // arrivals at the last look

	timer  *time.Timer
	wakeAt time.Duration // 0 if the timer is not set
	timed  []*link       // those that may have a deadline

	done    chan struct{}
	running sync.WaitGroup
}

func (e *endpoint) start() {
	e.done = make(chan struct{})
	e.mu.Lock()
	defer e.unlock()
	e.timer = time.NewTimer(tick)
	e.timer.Stop()
	e.listen()
	e.running.Go(e.watchPort)
	e.running.Go(e.watchTimer)
}

func (e *endpoint) stop() {
	close(e.done)
	e.port.Interrupt()
	e.running.Wait()
	e.timer.Stop()
}

// wakeBy never postpones the timer: on a busy link that would be done for every
// datagram, and costs more than waking for nothing once in a while.
func (e *endpoint) wakeBy(due time.Duration) {
	if e.wakeAt == 0 || due < e.wakeAt {
		e.wakeAt = due
		e.timer.Reset(max(due-e.now(), tick/2))
	}
}

// listen makes sure that the next datagram is noticed at once.
func (e *endpoint) listen() {
	if e.listening || e.err != nil {
		return
	}
	if err := e.port.Notify(); err != nil {
		e.fail(err)
		return
	}
	e.listening = true
	e.catchUp() // what came before Notify rings no bell
}

func (e *endpoint) catchUp() {
	if !e.drain() {
		e.wakeBy(e.now())
	}
}

// look takes in what has arrived, and decides how the next will be noticed.
func (e *endpoint) look() {
	e.catchUp()
	flowing := e.arrivals != e.lastSeen
	e.lastSeen = e.arrivals
	if e.polled.Swap(false) && flowing && !e.listening {
		e.wakeBy(e.now() + tick)
		return
	}
	e.serve() // whoever waits for these should not wait for Notify too
	e.listen()
}

func (e *endpoint) watchPort() {
	for err := error(nil); err == nil; {
		err = e.port.Wait()
		e.mu.Lock()
		if e.listening = false; err != nil {
			e.fail(err)
		}
		e.look()
		e.unlock()
	}
}

func (e *endpoint) watchTimer() {
	for {
		select {
		case <-e.done:
			return
		case <-e.timer.C:
		}
		e.mu.Lock()
		e.wakeAt = 0
		e.look() // first, so that a pause of this process is not taken for a loss
		e.expire(e.now())
		e.unlock()
	}
}
