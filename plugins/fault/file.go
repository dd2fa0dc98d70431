package fault

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

const (
	maxFileBytes = 256 << 10
	rereadEvery  = 50 * time.Millisecond
)

func init() { plugins.RegisterFaults(fromFile) }

// rulesFile keeps one node's Injector in step with a file, from when the first
// of its transports is opened until the last is closed.
type rulesFile struct {
	path     string
	injector *Injector

	mu         sync.Mutex // guards the three that follow
	users      int
	stop, done chan struct{}

	// These belong to the one goroutine that follows the file.
	seen, handled reading
	reported      Stats
}

// reading is a file's text, or why there is none.
type reading struct{ text, problem string }

func fromFile(path string) (wrap func(plugins.Plugin) plugins.Plugin, err error) {
	// The program may change its directory later.
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	f := &rulesFile{path: path, injector: New(0)}
	f.seen = f.read()
	if err := f.load(f.seen); err != nil {
		return nil, err
	}
	return func(p plugins.Plugin) plugins.Plugin { return f.injector.wrap(p, f) }, nil
}

func (f *rulesFile) read() reading {
	text, err := readSmall(f.path)
	if pathErr := (*os.PathError)(nil); errors.As(err, &pathErr) {
		err = pathErr.Err // the caller names the file, in quotes
	}
	if err != nil {
		return reading{problem: err.Error()}
	}
	return reading{text: string(text)}
}

func readSmall(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("larger than %d KiB", maxFileBytes>>10)
	}
	return text, err
}

func (f *rulesFile) load(r reading) error {
	if f.handled = r; r.problem != "" {
		return errors.New(r.problem)
	}
	rules, seed, err := Parse(r.text)
	if err != nil {
		return err
	}
	in := f.injector
	return in.change(rules, func(now time.Time) []*entry {
		if seed != in.seed {
			in.seed, in.entries = seed, nil
		}
		return in.replace(rules, now)
	})
}

func (f *rulesFile) follow(log zerolog.Logger) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.users++; f.users == 1 {
		f.stop, f.done = make(chan struct{}), make(chan struct{})
		go f.run(log.With().Str("file", f.path).Logger(), f.stop, f.done)
	}
}

func (f *rulesFile) leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.users--; f.users == 0 {
		close(f.stop)
		<-f.done
	}
}

// run logs at warn, the default level: nobody should have faults unawares, and
// a test in another process has only the log to tell what happened.
func (f *rulesFile) run(log zerolog.Logger, stop <-chan struct{}, done chan<- struct{}) {
	defer close(done)
	f.announce(log)
	tick := time.NewTicker(rereadEvery)
	defer tick.Stop()
	for n := 1; ; n++ {
		select {
		case <-tick.C:
			if f.reread(log); n%int(time.Second/rereadEvery) == 0 {
				f.report(log)
			}
		case <-stop:
			f.report(log)
			return
		}
	}
}

// reread waits for two equal readings, so as not to act on a half-written file.
func (f *rulesFile) reread(log zerolog.Logger) {
	before := f.seen
	if f.seen = f.read(); f.seen != before || f.seen == f.handled {
		return
	}
	if err := f.load(f.seen); err != nil {
		log.Error().Err(err).Msg("cannot load the fault rules: the old ones stay in force")
		return
	}
	f.announce(log)
}

func (f *rulesFile) announce(log zerolog.Logger) {
	in := f.injector
	in.mu.Lock()
	rules, seed := len(in.entries), in.seed
	in.mu.Unlock()
	log.Warn().Int("rules", rules).Uint64("seed", seed).Msg("fault rules loaded")
}

func (f *rulesFile) report(log zerolog.Logger) {
	if stats := f.injector.Stats(); stats != f.reported {
		f.reported = stats
		log.Warn().Interface("counts", stats).Msg("faults injected")
	}
}
