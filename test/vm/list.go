package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// guestScale is about how many times slower an emulated guest is than its host.
const guestScale = 25

var (
	verbsPlugins   = []string{"verbs", "verbs-ud"}
	libraryPlugins = []string{"ucx", "fabric"}
)

// onSoftRoCE points plugins at a device that they would pass over. On that one, UCX 1.13
// does not connect by the IPv4 address that it prefers.
var onSoftRoCE = map[string][]string{
	"ucx":    {"SPINDLE_UCX_TRANSPORTS=rc", "SPINDLE_UCX_DEVICES=all", "UCX_IB_GID_INDEX=0"},
	"fabric": {"SPINDLE_FABRIC_PROVIDER=verbs;ofi_rxm"},
}

// list is all that needs an RDMA device, the longest first.
var list = []struct {
	packages string
	// tests selects some, as go test's -run does.
	tests string
	// core selects those that an emulated guest has time for, unless told -full.
	core []string
	// plugins are those that they are played on, one at a time, if they use the harness.
	plugins []string
	// alone says that they add and remove devices, which others would see.
	alone bool
}{
	{packages: "./verbs"},
	{packages: "./test/promises", core: corePromises, plugins: verbsPlugins},
	{packages: "./test/lifecycle", tests: "Suspen|Resum", core: coreSuspension, plugins: verbsPlugins},
	{packages: "./test/onesided", core: coreOneSided, plugins: verbsPlugins},
	{packages: "./test/promises", core: corePromisesOnLibraries, plugins: libraryPlugins},
	{packages: "./test/onesided", core: coreOneSidedOnLibraries, plugins: libraryPlugins},
	{packages: "./test/rdma", plugins: verbsPlugins},
	{packages: "./plugins/fabric", tests: "OnRDMA"},
	{packages: "./plugins/ucx", tests: "OnRDMA", core: coreUCX},
	{packages: "./verbs/internal/ibv", alone: true},
}

// testAll builds the list and runs it, in one guest or on this machine.
func (j *job) testAll(ctx context.Context) error {
	p := plan{Lanes: 1, Verbose: j.verbose}
	for _, entry := range list {
		programs, err := j.findTests(ctx, j.checkout, entry.packages)
		if err != nil {
			return err
		}
		tests := entry.tests
		if entry.core != nil && !j.full && !j.host {
			tests = strings.Join(entry.core, "|")
		}
		plugins := entry.plugins
		if plugins == nil {
			plugins = []string{""}
		}
		for _, program := range programs {
			folder := strings.TrimPrefix(program.Dir, j.checkout+string(filepath.Separator))
			for _, plugin := range plugins {
				if name := strings.TrimSpace(folder + " " + plugin); j.only.MatchString(name) {
					s := suite{program, name, tests, plugin, entry.alone, nil}
					if !j.host {
						s.Settings = onSoftRoCE[plugin]
					}
					p.Suites = append(p.Suites, s)
				}
			}
		}
	}
	if p.Suites == nil {
		return fmt.Errorf("-only %q matches no suite", j.only.String())
	}
	for _, s := range p.Suites {
		if err := s.build(ctx); err != nil {
			return err
		}
	}
	if !j.host {
		// A suite waits much of the time, so two fill the guest's cores better.
		p.Lanes = 2
		j.economise()
		j.export(fmt.Sprint("HARNESS_SCALE=", guestScale))
	}
	return j.carryOut(ctx, p, os.Stdout)
}
