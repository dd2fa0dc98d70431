package launch

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/jobwire"
)

const (
	// maxLineBytes is the longest line that is sure to stay whole.
	maxLineBytes = 1 << 20
	readBytes    = 16 << 10
	// maxLeftBytes is the most that a pipe can hold.
	maxLeftBytes = 1 << 20
	// promptPause is the silence after which an unfinished line is a prompt.
	promptPause = 100 * time.Millisecond
	// maxNotes of the launcher's own wait for a slow stderr. More are dropped.
	maxNotes = 2 * jobwire.MaxRanks
)

// output merges the ranks' streams. A slow reader slows the ranks, never the loop.
type output struct {
	stdout, stderr *sink
	notes          chan string
	writers        sync.WaitGroup

	mu       sync.Mutex
	pumps    map[*pump]bool
	draining bool
	failure  error
}

// sink is a stream that lines are merged into.
type sink struct {
	file *os.File
	*page
}

// page is where the text ends up. Two sinks may share one.
type page struct {
	sync.Mutex
	// unfinished is the writer of the last line, if that has no end yet.
	unfinished *pump
}

func newOutput(stdout, stderr *os.File) *output {
	o := &output{
		stdout: &sink{stdout, new(page)},
		stderr: &sink{stderr, new(page)},
		notes:  make(chan string, maxNotes),
		pumps:  make(map[*pump]bool),
	}
	a, _ := stdout.Stat()
	b, _ := stderr.Stat()
	if os.SameFile(a, b) { // false if either is unknown
		o.stderr.page = o.stdout.page
	}
	o.writers.Go(func() {
		own := &pump{sink: o.stderr, tag: "spindle run: "}
		for note := range o.notes {
			_ = own.write([]byte(note + "\n")) // there is nowhere else to say it
		}
	})
	return o
}

func (o *output) note(text string) {
	select {
	case o.notes <- text:
	default:
	}
}

// open returns the ends that a rank writes to.
func (o *output) open(tag string, prompts bool) (stdout, stderr *os.File, err error) {
	if stdout, err = o.connect(&pump{sink: o.stdout, tag: tag, prompts: prompts}); err != nil {
		return nil, nil, err
	}
	if stderr, err = o.connect(&pump{sink: o.stderr, tag: tag, prompts: prompts}); err != nil {
		stdout.Close()
		return nil, nil, err
	}
	return stdout, stderr, nil
}

func (o *output) connect(p *pump) (w *os.File, err error) {
	if p.pipe, w, err = os.Pipe(); err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	p.output, o.pumps[p] = o, true
	o.writers.Go(func() {
		// Closing the pipe hands a closed stream on to the rank, as in a pipeline.
		defer p.pipe.Close()
		if err := p.run(); err != nil && !errors.Is(err, unix.EPIPE) {
			o.fail(bare(err))
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.pumps, p)
	})
	return w, nil
}

func (o *output) fail(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failure == nil {
		o.failure = err
	}
}

func (o *output) err() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.failure
}

// drain writes what is in the pipes. It does not wait for their ends, which a
// process outside the launch may hold.
func (o *output) drain() {
	o.mu.Lock()
	o.draining = true
	for p := range o.pumps {
		_ = p.pipe.SetReadDeadline(time.Now()) // fails if it has just ended
	}
	o.mu.Unlock()
	close(o.notes)
	o.writers.Wait()
}

// endLine makes room for a last line of the launcher's.
func (o *output) endLine() {
	if o.stderr.TryLock() {
		defer o.stderr.Unlock()
		if o.stderr.unfinished != nil {
			_, _ = o.stderr.file.WriteString("\n") // that line will fail too
		}
	}
}

// pump copies one pipe to a sink.
type pump struct {
	output  *output
	pipe    *os.File
	sink    *sink
	tag     string
	prompts bool
	// drained counts the bytes that were read after the ranks had gone.
	drained int
}

func (p *pump) run() error {
	var held bytes.Buffer // the start of a line
	buf := make([]byte, readBytes)
	for {
		n, paused := p.read(buf, held.Len() > 0)
		held.Write(buf[:n])
		ready := held.Len()
		switch newline := bytes.LastIndexByte(buf[:n], '\n'); {
		case newline >= 0:
			ready -= n - newline - 1
		case n > 0 && held.Len() <= maxLineBytes:
			continue
		}
		if err := p.write(held.Next(ready)); err != nil {
			return err
		}
		if n == 0 && !paused {
			return p.end()
		}
	}
}

// read returns 0 at the end, and for a pause in the middle of a prompt.
func (p *pump) read(buf []byte, midLine bool) (n int, paused bool) {
	if p.arm(midLine) {
		n, err := p.pipe.Read(buf)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, false
		}
		if p.arm(false) {
			return 0, true
		}
	}
	if p.drained > maxLeftBytes || jobwire.WithFD(p.pipe, func(fd int) (err error) {
		n, err = unix.Read(fd, buf)
		return err
	}) != nil {
		return 0, false
	}
	p.drained += n
	return n, false
}

// arm reports whether a read may wait.
func (p *pump) arm(midLine bool) bool {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	if p.prompts && !p.output.draining {
		var deadline time.Time
		if midLine {
			deadline = time.Now().Add(promptPause)
		}
		_ = p.pipe.SetReadDeadline(deadline) // the pipe is open
	}
	return !p.output.draining
}

// write never lets text share a line with another writer's.
func (p *pump) write(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	s := p.sink
	s.Lock()
	defer s.Unlock()
	var out []byte
	if s.unfinished != nil && s.unfinished != p {
		// It goes to the other's file, which may have an offset of its own.
		if _, err := s.unfinished.sink.file.WriteString("\n"); err != nil {
			return err
		}
		s.unfinished = nil
	}
	for line := range bytes.Lines(text) {
		if s.unfinished == nil {
			out = append(out, p.tag...)
		}
		out, s.unfinished = append(out, line...), nil
	}
	if text[len(text)-1] != '\n' {
		s.unfinished = p
	}
	_, err := s.file.Write(out)
	return err
}

// end finishes a tagged last line. An untagged one stays as it is unless more
// follows, so that one rank's output passes byte for byte.
func (p *pump) end() (err error) {
	if p.tag == "" {
		return nil
	}
	s := p.sink
	s.Lock()
	defer s.Unlock()
	if s.unfinished == p {
		s.unfinished = nil
		_, err = s.file.WriteString("\n")
	}
	return err
}
