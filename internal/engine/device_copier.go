package engine

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/internal/wire"
)

// The engine never waits for a GPU. Each driver has a copier, whose goroutine makes
// the driver's calls in the order of their jobs, and reports each end under mu.

const (
	// chunkBytes is the unit of the pipeline between a GPU and a link.
	chunkBytes = 256 << 10
	// poolChunks is how many are pinned for each driver. Three are never lent: the
	// copier's own two, with which it always gets on, and copier.urgent.
	poolChunks = 64

	// No piece of an operation lies in two chunks.
	_ = uint(-(chunkBytes % wire.MaxPiece))
)

// job is a copy that start begins, or else work that run does to its end.
type job struct {
	start func() (device.Copy, error)
	run   func() error
	done  func(error) // called under mu

	copy device.Copy
	err  error
}

type copier struct {
	e      *Engine
	driver device.Driver
	exited chan struct{}

	free   [][]byte // chunks; under mu
	urgent []byte   // a chunk for use under mu

	// The goroutine's own.
	pool   []byte
	bounce [2][]byte

	queue struct {
		sync.Mutex // a leaf
		filled     sync.Cond
		jobs       []job
		stopped    bool
	}
}

// copier returns the driver's. No job may follow stopCopiers.
func (e *Engine) copier(d device.Driver) *copier {
	cp := e.copiers[d]
	if cp == nil {
		cp = &copier{e: e, driver: d, exited: make(chan struct{})}
		cp.queue.filled.L = &cp.queue
		e.copiers[d] = cp
		go cp.work()
	}
	return cp
}

// stopCopiers sees all jobs to their end, and frees the pinned memory. It is called
// without mu, when nothing is left that could make a job.
func (e *Engine) stopCopiers() {
	for _, cp := range e.copiers {
		q := &cp.queue
		q.Lock()
		q.stopped = true
		q.Unlock()
		q.filled.Signal()
		<-cp.exited
	}
}

func (cp *copier) add(j job) {
	q := &cp.queue
	q.Lock()
	q.jobs = append(q.jobs, j)
	q.Unlock()
	q.filled.Signal()
}

// take swaps spent for the new jobs. If wait is set, none means that it is over.
func (cp *copier) take(spent []job, wait bool) []job {
	clear(spent)
	q := &cp.queue
	q.Lock()
	defer q.Unlock()
	for wait && len(q.jobs) == 0 && !q.stopped {
		q.filled.Wait()
	}
	jobs := q.jobs
	q.jobs = spent[:0]
	return jobs
}

// work starts every copy that it has before it waits for the oldest, so that the
// GPU is never idle in between.
func (cp *copier) work() {
	defer close(cp.exited)
	var (
		jobs    []job
		started fifo[job]
	)
	for {
		if jobs = cp.take(jobs, started.len() == 0); len(jobs)+started.len() == 0 {
			break
		}
		for _, j := range jobs {
			if j.start != nil {
				j.copy, j.err = j.start()
				started.push(j)
				continue
			}
			for started.len() != 0 {
				cp.finish(started.pop())
			}
			j.err = j.run()
			cp.finish(j)
		}
		if started.len() != 0 {
			cp.finish(started.pop())
		}
	}
	if cp.pool != nil {
		if err := cp.driver.FreeHost(cp.pool); err != nil {
			cp.e.opts.Logger.Warn().Err(err).Msg("cannot free pinned memory")
		}
	}
}

func (cp *copier) finish(j job) {
	if j.start != nil {
		j.err = awaitCopy(j.copy, j.err)
	}
	cp.e.lock()
	j.done(j.err)
	cp.e.rouse()
	cp.e.unlock()
}

// awaitCopy takes what a driver returns for a copy.
func awaitCopy(c device.Copy, err error) error {
	if err != nil {
		return err
	}
	return c.Wait()
}

// pin makes the pool if there is none. Like upload and download, it is for a job's run.
func (cp *copier) pin() error {
	if cp.pool != nil {
		return nil
	}
	pool, err := cp.driver.AllocHost(poolChunks * chunkBytes)
	if err != nil {
		return fmt.Errorf("pin %d MiB of host memory: %w", poolChunks*chunkBytes>>20, err)
	}
	chunks := make([][]byte, poolChunks)
	for i := range chunks {
		chunks[i] = pool[i*chunkBytes:][:chunkBytes:chunkBytes]
	}
	cp.pool, cp.bounce = pool, [2][]byte(chunks)
	cp.e.lock()
	cp.urgent, cp.free = chunks[2], chunks[3:]
	cp.e.mu.Unlock()
	return nil
}

// upload copies memory that is not pinned to the GPU. It fills one chunk while the
// other is on its way.
func (cp *copier) upload(dst uintptr, src []byte) error {
	err := cp.pin()
	var last device.Copy
	for i := 0; err == nil && i*chunkBytes < len(src); i++ {
		chunk := cp.bounce[i%2]
		chunk = chunk[:copy(chunk, src[i*chunkBytes:])]
		next, failure := cp.driver.ToDevice(dst+uintptr(i*chunkBytes), chunk)
		last, err = handOn(last, next, failure)
	}
	_, err = handOn(last, nil, err)
	return err
}

// download is the reverse of upload.
func (cp *copier) download(dst []byte, src uintptr) error {
	err := cp.pin()
	var last device.Copy
	for i := 0; err == nil && (i-1)*chunkBytes < len(dst); i++ {
		var next device.Copy
		if n := min(len(dst)-i*chunkBytes, chunkBytes); n > 0 {
			next, err = cp.driver.ToHost(cp.bounce[i%2][:n], src+uintptr(i*chunkBytes))
		}
		if last, err = handOn(last, next, err); err == nil && i > 0 {
			copy(dst[(i-1)*chunkBytes:], cp.bounce[(i-1)%2])
		}
	}
	_, err = handOn(last, nil, err)
	return err
}

// handOn waits for last, if there is one, once next has been started with that
// error. It returns what is still under way, and the first failure.
func handOn(last, next device.Copy, err error) (device.Copy, error) {
	if err != nil {
		next = nil
	}
	if last != nil {
		err = cmp.Or(last.Wait(), err)
	}
	return next, err
}

// stage is host memory for up to a chunk on its way to or from a GPU.
type stage struct {
	bytes []byte
	cp    *copier
	heap  *buffer // nil if it is pinned
}

// stage never waits: with the pool lent out, as to peers that do not read, it gives
// ordinary memory, which costs one more copy. Each user bounds what it holds.
func (cp *copier) stage(n int) stage {
	last := len(cp.free) - 1
	if last < 0 {
		b := newBuffer(n)
		return stage{b.bytes, cp, b}
	}
	s := stage{bytes: cp.free[last][:n], cp: cp}
	cp.free = cp.free[:last]
	return s
}

// release does nothing to the zero value.
func (s stage) release() {
	if s.heap.release(); s.heap == nil && s.cp != nil {
		s.cp.free = append(s.cp.free, s.bytes[:chunkBytes])
	}
}

// from returns the job that fills the stage.
func (s stage) from(src uintptr) job {
	if s.heap != nil {
		return job{run: func() error { return s.cp.download(s.bytes, src) }}
	}
	return job{start: func() (device.Copy, error) { return s.cp.driver.ToHost(s.bytes, src) }}
}

// to returns the job that empties the stage.
func (s stage) to(dst uintptr) job {
	if s.heap != nil {
		return job{run: func() error { return s.cp.upload(dst, s.bytes) }}
	}
	return job{start: func() (device.Copy, error) { return s.cp.driver.ToDevice(dst, s.bytes) }}
}
