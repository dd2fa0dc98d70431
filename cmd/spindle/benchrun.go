package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/cmd/spindle/internal/bench"
	"github.com/spindle-go/spindle/internal/size"
)

const (
	// inProcess is the plugin whose peer is a goroutine.
	inProcess = "self"
	// negotiated stands for whichever plugin the handshake picks.
	negotiated = ""
	// loopback is where our own peer listens: a TCP port, so that tcp means TCP.
	loopback = "127.0.0.1:0"
)

// benchRun is the measuring side of a benchmark.
type benchRun struct {
	*benchOptions
	address string // the peer process's
	total   int    // of measurements
	results []bench.Result
}

func (o *benchOptions) run(ctx context.Context) error {
	plugins, err := o.choosePlugins(ctx)
	if err != nil {
		return err
	}
	if err := o.checkPlot(); err != nil {
		return err
	}
	r := benchRun{benchOptions: o, address: o.dial}
	for _, test := range o.tests {
		r.total += len(plugins) * len(test.Sizes(o.sizes))
	}
	if o.ownPeer() && !slices.Equal(plugins, []string{inProcess}) {
		address, stop, err := startPeer(ctx, plugins, o.cpus)
		if err != nil {
			return err
		}
		defer stop()
		r.address = address
	}
	for _, plugin := range plugins {
		if err = r.measurePlugin(ctx, plugin); err != nil {
			break
		}
	}
	if err = errors.Join(err, r.writePlot()); o.asJSON {
		return err
	}
	// What was measured before a failure is still worth having.
	if len(r.results) > 0 {
		fmt.Fprintln(os.Stderr)
	}
	return errors.Join(err, bench.WriteTables(os.Stdout, r.results))
}

// checkPlot finds out before the measuring that the file cannot be written, and leaves it as it is.
func (o *benchOptions) checkPlot() error {
	if o.plot == "" {
		return nil
	}
	_, absent := os.Lstat(o.plot)
	f, err := os.OpenFile(o.plot, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("--plot: %w", err)
	}
	if f.Close(); absent != nil {
		return os.Remove(o.plot)
	}
	return nil
}

func (r *benchRun) writePlot() error {
	if r.plot == "" || len(r.results) == 0 {
		return nil
	}
	f, err := os.Create(r.plot)
	if err != nil {
		return err
	}
	return errors.Join(bench.WritePlot(f, r.results), f.Close())
}

// choosePlugins opens a node to see what can be used. That also reports what is
// wrong with the environment, once, before any other node or process meets it.
func (o *benchOptions) choosePlugins(ctx context.Context) ([]string, error) {
	unusable := make(map[string]string)
	err := withNode(ctx, o.config(), func(node *spindle.Node) error {
		for _, p := range node.Plugins() {
			unusable[p.Name] = whyUnusable(p)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, name := range o.plugins {
		if why := unusable[name]; why != "" {
			return nil, fmt.Errorf("plugin %s is unusable: %s", name, why)
		}
	}
	if len(o.plugins) > 0 {
		return o.plugins, nil
	}
	if o.dial != "" {
		return []string{negotiated}, nil
	}
	var chosen []string
	for _, name := range []string{"shm", "tcp"} {
		if why := unusable[name]; why != "" {
			fmt.Fprintf(os.Stderr, "skipping %s: %s\n", name, printable(why))
		} else {
			chosen = append(chosen, name)
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("neither shm nor tcp is usable: name a plugin with --plugin")
	}
	return chosen, nil
}

// quiet keeps a further node from repeating the first one's warnings, unless the
// user has asked for a log level.
func quiet(config spindle.Config) spindle.Config {
	if strings.TrimSpace(os.Getenv("SPINDLE_LOG_LEVEL")) == "" {
		config.LogLevel = "error"
	}
	return config
}

func (r *benchRun) measurePlugin(ctx context.Context, plugin string) error {
	config := quiet(r.config())
	if plugin != negotiated {
		config.Plugins = []string{plugin}
	}
	return withNode(ctx, config, func(node *spindle.Node) error {
		address := r.address
		if plugin == inProcess {
			own, stop, err := startInProcessPeer(ctx, node)
			if err != nil {
				return err
			}
			defer stop()
			address = own
		}
		conn, err := node.Dial(ctx, address)
		if err != nil {
			return err
		}
		// Before an in-process peer stops, which would count as a loss.
		defer func() { _ = conn.Shutdown(ctx) }()
		if plugin != negotiated && conn.Plugin() != plugin {
			return fmt.Errorf("asked for plugin %s, but the connection got %s", plugin, conn.Plugin())
		}
		return r.measureConn(ctx, node, conn)
	})
}

func (r *benchRun) measureConn(ctx context.Context, node *spindle.Node, conn *spindle.Conn) error {
	for _, test := range r.tests {
		for _, n := range test.Sizes(r.sizes) {
			what := fmt.Sprintf("%s %s %s", conn.Plugin(), test, size.Format(n))
			fmt.Fprintf(os.Stderr, "[%d/%d] %s\n", len(r.results)+1, r.total, what)
			result, err := bench.Measure(ctx, node, conn, test, n, r.duration)
			if err != nil {
				return fmt.Errorf("%s: %w", what, err)
			}
			r.results = append(r.results, result)
			if r.asJSON {
				if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
