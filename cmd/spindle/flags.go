package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/address"
	"github.com/spindle-go/spindle/plugins"
)

// endpoint holds the flags that say where and how to meet the other side.
type endpoint struct {
	listen, dial string
	insecure     bool
	plugins      []string
}

func (e *endpoint) addFlags(cmd *cobra.Command, pluginHelp string) {
	flags := cmd.Flags()
	flags.StringVar(&e.listen, "listen", "", "wait at `ADDRESS`: host:port, unix:/path or unix:@name")
	flags.StringVar(&e.dial, "dial", "", "connect to the listener at `ADDRESS`")
	flags.BoolVar(&e.insecure, "insecure", false, "allow listening beyond loopback, without authentication or encryption")
	flags.StringSliceVar(&e.plugins, "plugin", nil, pluginHelp)
	complete(cmd, "plugin", knownPlugins()...)
	complete(cmd, "listen")
	complete(cmd, "dial")
}

// check rejects what cannot work, and tidies the plugins' names.
func (e *endpoint) check(cmd *cobra.Command) error {
	if err := rejectEmpty(cmd, "listen", "dial", "plugin"); err != nil {
		return err
	}
	if e.listen != "" && e.dial != "" {
		return errors.New("give --listen or --dial, not both")
	}
	if at := e.listen + e.dial; at != "" {
		if _, err := address.Parse(at); err != nil {
			return err
		}
	}
	var err error
	e.plugins, err = choose("plugin", e.plugins, knownPlugins())
	return err
}

func (e *endpoint) config() spindle.Config {
	return spindle.Config{Plugins: e.plugins, Insecure: e.insecure}
}

func knownPlugins() []string {
	var names []string
	for _, p := range plugins.Registered() {
		names = append(names, p.Info().Name)
	}
	slices.Sort(names)
	return names
}

// choose returns the known words that were typed, in that order and once each.
func choose[S ~string](what string, typed []string, known []S) ([]S, error) {
	var chosen []S
	for _, text := range typed {
		word := S(strings.ToLower(strings.TrimSpace(text)))
		if !slices.Contains(known, word) {
			return nil, fmt.Errorf("unknown %s %q: want one of %s", what, text, strings.Join(words(known), ", "))
		}
		if !slices.Contains(chosen, word) {
			chosen = append(chosen, word)
		}
	}
	return chosen, nil
}

func words[S ~string](list []S) []string {
	texts := make([]string, len(list))
	for i, word := range list {
		texts[i] = string(word)
	}
	return texts
}

// rejectEmpty keeps a script's unset variable from passing for an absent flag.
func rejectEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		if value := flag.Value.String(); flag.Changed && (value == "" || value == "[]") {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

// complete has shells offer choices, and no file names, as a flag's value.
func complete(cmd *cobra.Command, flag string, choices ...string) {
	offer := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	if err := cmd.RegisterFlagCompletionFunc(flag, offer); err != nil {
		panic(err) // the flag's name is misspelt in this package
	}
}
