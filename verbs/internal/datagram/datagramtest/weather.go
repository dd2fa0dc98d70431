// Package datagramtest holds what the tests in memory and those on a card share:
// a port that spoils what it sends, driven by one seed, and ways to connect and
// load links without an engine.
package datagramtest

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/spindle-go/spindle/verbs/internal/datagram"
)

// Weather is the chance of each fault, per datagram. Many ports may share one.
type Weather struct {
	// Seed is where each port's choices start.
	Seed uint64
	// Loss drops a datagram, and Repeat sends it twice. Delay keeps it until its
	// route has sent up to eight more.
	Loss, Repeat, Delay float64
	// Faults counts those that have happened.
	Faults atomic.Int64

	ports atomic.Uint64
}

// Wrap returns a port that sends through p in this weather.
func (w *Weather) Wrap(p datagram.Port) datagram.Port {
	return &port{Port: p, weather: w, dice: rand.New(rand.NewPCG(w.Seed, w.ports.Add(1)))}
}

type port struct {
	datagram.Port
	weather *Weather
	dice    *rand.Rand
}

func (p *port) Route(address []byte) (datagram.Route, error) {
	r, err := p.Port.Route(address)
	if err != nil {
		return nil, err
	}
	return &route{Route: r, port: p, late: make([]byte, 0, p.Limits().MTU)}, nil
}

func (p *port) strikes(chance float64) bool {
	hit := p.dice.Float64() < chance
	if hit {
		p.weather.Faults.Add(1)
	}
	return hit
}

type route struct {
	datagram.Route
	port *port
	late []byte
	wait int // datagrams that have yet to overtake late
}

func (r *route) Queue(b []byte) bool {
	p, w := r.port, r.port.weather
	switch {
	case p.strikes(w.Loss):
		return true
	case r.wait == 0 && p.strikes(w.Delay):
		r.late, r.wait = append(r.late[:0], b...), 1+p.dice.IntN(8)
		return true
	case !r.Route.Queue(b):
		return false
	case p.strikes(w.Repeat):
		r.Route.Queue(b)
	}
	if r.wait != 0 {
		if r.wait--; r.wait == 0 {
			r.Route.Queue(r.late)
		}
	}
	return true
}
