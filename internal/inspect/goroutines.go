package inspect

import (
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The world stands still while the runtime prints the stacks, so both are bounded.
const (
	maxGoroutines = 10_000
	maxDumpBytes  = 16 << 20
)

// goroutine is what a stack says.
type goroutine struct {
	id uint64
	// state is the runtime's word, as "chan receive", and waited is in whole minutes.
	state  string
	waited time.Duration
	// function is the outermost of ours that the program has called, and source is where.
	function, source string
	// program says that it is the program's, and inside that it is in our code right now.
	program, inside bool
	// awaiting says that it waits in some node's engine, and looking that it takes or
	// gathers snapshots.
	awaiting, looking bool
	// heirOf has started it, if its frames do not say whose it is. So it is with one from
	// WaitGroup.Go as it begins and ends.
	heirOf uint64
}

type dump struct {
	number     uint64
	goroutines []goroutine
	cut        int
}

// dumps lets the nodes of a process that are asked together share one dump.
var dumps struct {
	begun   atomic.Uint64
	waiting atomic.Int64
	mu      sync.Mutex
	latest  dump // while somebody waits
}

// dumpGoroutines returns a dump that has begun after the call did.
func dumpGoroutines() dump {
	before := dumps.begun.Load()
	dumps.waiting.Add(1)
	dumps.mu.Lock()
	defer dumps.mu.Unlock()
	d := dumps.latest
	if d.number <= before {
		number := dumps.begun.Add(1)
		d = takeDump()
		d.number = number
	}
	if dumps.latest = d; dumps.waiting.Add(-1) == 0 {
		dumps.latest = dump{}
	}
	return d
}

func takeDump() dump {
	count := runtime.NumGoroutine()
	if count > maxGoroutines {
		return dump{cut: count}
	}
	for size := 64<<10 + count<<10; ; size *= 4 {
		text := make([]byte, min(size, maxDumpBytes))
		if n := runtime.Stack(text, true); n < len(text) {
			return dump{goroutines: parseDump(string(text[:n]))}
		}
		if len(text) == maxDumpBytes {
			found := parseDump(string(text))
			found = found[:max(0, len(found)-1)] // the last is incomplete
			return dump{goroutines: found, cut: max(1, count-len(found))}
		}
	}
}

func parseDump(text string) (all []goroutine) {
	ours := map[uint64]bool{}
	for block := range strings.SplitSeq(text, "\n\n") {
		header, stack, _ := strings.Cut(block, "\n")
		if g, ok := parseHeader(header); ok {
			g.classify(parseFrames(stack))
			all, ours[g.id] = append(all, g), !g.program
		}
	}
	for i := range all {
		all[i].program = all[i].program && !ours[all[i].heirOf]
	}
	return all
}

// parseHeader reads a line such as "goroutine 7 [select, 3 minutes, locked to thread]:".
func parseHeader(line string) (g goroutine, ok bool) {
	digits, rest, _ := strings.Cut(strings.TrimPrefix(line, "goroutine "), " ")
	id, err := strconv.ParseUint(digits, 10, 64)
	_, rest, ok = strings.Cut(strings.TrimSuffix(rest, "]:"), "[")
	rest, _, _ = strings.Cut(rest, " labels:")
	g.state, rest, _ = strings.Cut(rest, ", ")
	for _, mark := range [...]string{" (durable)", " (scan)", " (leaked)"} {
		g.state = strings.TrimSuffix(g.state, mark)
	}
	if count, _, timed := strings.Cut(rest, " minutes"); timed {
		minutes, _ := strconv.Atoi(count) // or none
		g.waited = time.Duration(minutes) * time.Minute
	}
	g.id = id
	return g, ok && err == nil
}

type frame struct {
	function, source string
	// creator says that it is the go statement, which comes last. parent has run it.
	creator bool
	parent  uint64
}

// parseFrames returns the innermost first.
func parseFrames(stack string) (frames []frame) {
	var name string
	for line := range strings.SplitSeq(stack, "\n") {
		source, isSource := strings.CutPrefix(line, "\t")
		if !isSource {
			name = line
			continue
		}
		for _, detail := range [...]string{" fp=0x", " +0x"} {
			if i := strings.LastIndex(source, detail); i >= 0 {
				source = source[:i]
			}
		}
		if creator, ok := strings.CutPrefix(name, "created by "); ok {
			creator, digits, _ := strings.Cut(creator, " in goroutine ")
			parent, _ := strconv.ParseUint(digits, 10, 64) // or none
			return append(frames, frame{creator, source, true, parent})
		}
		if arguments := strings.LastIndexByte(name, '('); arguments > 0 {
			frames = append(frames, frame{function: name[:arguments], source: source})
		}
	}
	return frames
}

// inert reports whether only another goroutine can end the wait. Not so "semacquire": one
// that starts a collection or reads the memory's statistics waits there for the dump itself.
func (g *goroutine) inert() bool {
	switch g.state {
	case "sync.WaitGroup.Wait", "sync.Cond.Wait", "sync.Mutex.Lock", "sync.RWMutex.Lock", "sync.RWMutex.RLock",
		"select (no cases)", "chan receive (nil chan)", "chan send (nil chan)", "coroutine":
		return true
	}
	return false
}

// parked reports whether a goroutine in our code waits for more than a lock, which is
// never held for long.
func (g *goroutine) parked() bool {
	switch g.state {
	case "select", "chan receive", "chan send", "IO wait", "sync.WaitGroup.Wait", "sync.Cond.Wait":
		return true
	}
	return false
}
