package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spindle-go/spindle/profile"
)

// readProfiles reads each file once, and tells the user of what makes a sum misleading.
func readProfiles(paths []string) (all []profile.Profile, _ error) {
	read := map[string]bool{}
	var notes profileNotes
	for _, path := range paths {
		files, err := profile.Find(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			key, _ := filepath.Abs(file) // without a working directory, reading fails too
			if read[key] {
				continue
			}
			read[key] = true
			profiles, err := profile.ReadFile(file)
			if err != nil {
				return nil, err
			}
			for _, p := range profiles {
				if notes.admit(&p, file) {
					all = append(all, p)
				}
			}
		}
	}
	notes.print()
	return all, nil
}

type profileNotes struct {
	worlds []string
	// phases has the file of each phase of a node, and ranks the first of each rank.
	phases   map[string]string
	ranks    map[worldRank]string
	named    map[worldRank]bool
	repeated bool
}

type worldRank struct {
	world string
	rank  int
}

// admit is false for a second copy of a profile, as when the files lie beside their sum.
func (n *profileNotes) admit(p *profile.Profile, file string) bool {
	if n.phases == nil {
		n.phases, n.ranks, n.named = map[string]string{}, map[worldRank]string{}, map[worldRank]bool{}
	}
	phase := fmt.Sprint(p.ID, " ", p.Phase)
	if first, seen := n.phases[phase]; seen && p.ID != "" {
		profileNote("a profile in %s is in %s too, and counts once", file, first)
		return false
	}
	n.phases[phase] = file
	if p.Rank == profile.NoRank {
		return true
	}
	if !slices.Contains(n.worlds, p.World) {
		if n.worlds = append(n.worlds, p.World); len(n.worlds) > 1 {
			profileNote("%s is of another job or run, whose ranks are shown as %d:RANK", file, len(n.worlds))
		}
	}
	self := worldRank{p.World, p.Rank}
	if first, seen := n.ranks[self]; !seen {
		n.ranks[self] = file
	} else if !n.repeated {
		n.repeated = true
		profileNote("rank %d is in %s and in %s: the profiles of one rank are added up", p.Rank, first, file)
	}
	for i := range p.Peers {
		if rank := p.Peers[i].Peer.Rank; rank != profile.NoRank {
			n.named[worldRank{p.World, rank}] = true
		}
	}
	return true
}

func (n *profileNotes) print() {
	absent := 0
	for rank := range n.named {
		if n.ranks[rank] == "" {
			absent++
		}
	}
	if absent != 0 {
		profileNote("ranks without a profile here, whose rows are empty: %d", absent)
	}
}

func profileNote(format string, args ...any) {
	fmt.Fprintln(os.Stderr, printable(fmt.Sprintf(format, args...)))
}
