package fault

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spindle-go/spindle/plugins"
)

// Kind says what a Rule does.
type Kind uint8

// The kinds of fault. Heartbeats are frames like any other.
const (
	// Delay makes each frame wait for Rule.Delay and a random part of
	// Rule.Jitter. Frames keep their order, and the delays of rules add up.
	Delay Kind = iota + 1
	// Bandwidth lets Rule.Rate bytes a second pass, per link and direction.
	Bandwidth
	// Stall stops a link as a reader that has stopped would: it is full at
	// once. Handshakes go on.
	Stall
	// Partition holds frames back until it ends: a link takes MaxHeld bytes
	// and is then full. Handshakes wait too, whatever the Direction.
	Partition
	// Cut breaks a link for both sides, and loses the frames that were held.
	// With Rule.After, it does so in place of the frame that would exceed that
	// count. Without, it cuts the links that exist when a period begins, and
	// spares those made later.
	Cut
	// Corrupt flips one bit in the payload of frames that have one. Spindle
	// has no checksum, so a message may arrive with the wrong bit.
	Corrupt
	// Garble spoils the header of frames, so that their receiver ends the
	// connection for a violation of the protocol.
	Garble
	// Refuse fails a handshake, by closing its socket once a link is found.
	Refuse
	// Decline makes a plugin give no link, so that the next one is tried.
	Decline
)

var kindNames = []string{"delay", "bandwidth", "stall", "partition", "cut", "corrupt", "garble", "refuse", "decline"}

// String returns the word for k in a rules file.
func (k Kind) String() string {
	if k < Delay || k > Decline {
		return fmt.Sprintf("Kind(%d)", k)
	}
	return kindNames[k-Delay]
}

// lasting reports whether k is a state of a link, rather than an event.
func (k Kind) lasting() bool { return k <= Partition }

// Direction is seen from the node whose plugin is wrapped. The peer's need not be.
type Direction uint8

// The directions.
const (
	Both Direction = iota
	Out            // what this node sends
	In             // what it receives
)

// Rule is one fault, with whom it strikes and when. Every field but Kind may be
// zero, except that a Delay needs Delay or Jitter, and a Bandwidth needs Rate.
type Rule struct {
	Kind Kind
	// Peer is a pattern for the other node's name, as for path.Match except
	// that "/" is not special: "db-*". Empty matches every peer.
	Peer string
	// Plugin is the name of the one plugin that the rule is for. Empty means
	// every plugin that the Injector wraps.
	Plugin string
	// Direction does not apply to Refuse, Decline or a Cut without After.
	Direction Direction

	// Delay and Jitter are for the kind Delay.
	Delay, Jitter time.Duration
	// Rate is for Bandwidth, in bytes a second. Here and in After, a frame
	// counts as its payload and 16 bytes.
	Rate int64
	// After is for Cut, Corrupt and Garble: how many bytes pass unharmed first,
	// counted per link, direction and period.
	After int64

	// Start is the time from adding the rule until its first period begins.
	Start time.Duration
	// Duration is the length of a period. Zero means until the next begins.
	Duration time.Duration
	// Every is the time from the beginning of one period to that of the next,
	// at least 1 ms. Zero means that there is only one.
	Every time.Duration
	// Probability is the chance, up to 1, of each frame (Corrupt, Garble),
	// handshake (Refuse, Decline), link in each period (Cut) or period (the
	// others) to be struck. Zero means 1.
	Probability float64
	// Times limits the frames, handshakes or links that are struck in all, or
	// the periods of the other kinds. Zero means no limit.
	Times int64
}

// maxTime keeps sums of a rule's times from overflowing.
const maxTime = 10000 * time.Hour

// Validate reports what is wrong with the rule, if anything. A field that the
// kind does not use is an error, since the fault would not be the one meant.
func (r Rule) Validate() error {
	if r.Kind < Delay || r.Kind > Decline {
		return fmt.Errorf("unknown kind %d: want one of %s", r.Kind, strings.Join(kindNames, ", "))
	}
	if err := r.check(); err != nil {
		return fmt.Errorf("%s: %w", r.Kind, err)
	}
	return nil
}

func (r Rule) check() error {
	if _, err := match(r.Peer, ""); err != nil {
		return fmt.Errorf("peer %q: %w", r.Peer, err)
	}
	if r.Plugin != "" {
		if err := (plugins.Info{Name: r.Plugin}).Validate(); err != nil {
			return err
		}
	}
	times := []time.Duration{r.Delay, r.Jitter, r.Start, r.Duration, r.Every}
	switch {
	case slices.Min(times) < 0 || slices.Max(times) > maxTime:
		return errors.New("want times from 0 to 10000h")
	case min(r.Rate, r.After, r.Times) < 0:
		return errors.New("rate, after and times cannot be negative")
	case !(r.Probability >= 0 && r.Probability <= 1):
		return fmt.Errorf("probability %v: want at most 1, such as 0.25", r.Probability)
	case r.Direction > In:
		return fmt.Errorf("unknown direction %d", r.Direction)
	case r.Every > 0 && r.Every < max(r.Duration, time.Millisecond):
		return fmt.Errorf("every %v: want at least 1ms, and no less than the duration", r.Every)
	case r.Kind == Delay && r.Delay+r.Jitter == 0:
		return errors.New("needs a delay or a jitter")
	case r.Kind != Delay && r.Delay+r.Jitter > 0:
		return errors.New("takes no delay or jitter (start and duration say when and for how long)")
	case r.Kind == Bandwidth && r.Rate == 0:
		return errors.New("needs a rate")
	case r.Kind != Bandwidth && r.Rate > 0:
		return errors.New("takes no rate")
	case r.After > 0 && r.Kind != Cut && r.Kind != Corrupt && r.Kind != Garble:
		return errors.New("takes no after, which counts bytes (start gives a time)")
	case r.Direction != Both && (r.Kind >= Refuse || r.instant()):
		return errors.New("takes no direction, since it strikes both")
	}
	return nil
}

// instant reports whether r is a cut that waits for no traffic.
func (r Rule) instant() bool { return r.Kind == Cut && r.After == 0 }

func (r Rule) picks(plugin, peer string) bool {
	matched, _ := match(r.Peer, peer) // the pattern was validated
	return (r.Peer == "" || matched) && (r.Plugin == "" || r.Plugin == plugin)
}

func match(pattern, name string) (bool, error) {
	return path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
}
