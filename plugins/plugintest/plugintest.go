// Package plugintest is the suite that every plugin must pass:
//
//	func TestConformance(t *testing.T) {
//		plugintest.Run(t, myplugin.Plugin(), plugintest.Options{})
//	}
//
// It plays the handshake and the engine for both ends in one process, and asks
// of a plugin only what package plugins states. Its random choices are seeded.
//
// Connect must give a link on each kind of socket that [Options] names, so a plugin
// that needs Session.PassesFiles sets Network to "unix". Open is given no options:
// to test one, wrap the plugin in one whose Open adds it. Run with -race, which is
// what shows a link's two halves sharing a field.
//
// The suite spoils the notes of a handshake, but cannot know a link's own format.
// Test bad bytes from the peer with [Pair], and a peer that is killed with two
// processes.
package plugintest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

// Options say how a plugin is to be connected.
type Options struct {
	// SameNode gives both ends one Transport and one name.
	SameNode bool
	// Network is the kind of the handshake's socket: "tcp" (on 127.0.0.1),
	// "tcp6" (on ::1) or "unix". If it is empty, Run uses "tcp" and "unix" in
	// turn, and Pair uses "unix".
	Network string
	// Encrypted puts TLS on the handshake's socket, as a node with a key does.
	// That socket passes no files, and a link that takes it may allocate.
	Encrypted bool
}

type check struct {
	promise string
	check   func(*rig)
}

var checks = []check{
	{"EverySizeArrivesWholeAndInOrder", everySize},
	{"FramesSurviveManyBufferWraps", manyWraps},
	{"BulkBytesKeepTheirPlaceAmongFrames", bulkAmongFrames},
	{"FillTakesOnlyTheBytesOfItsHeader", fillKeepsToItsHeader},
	{"BothHalvesWorkAtOnce", bothHalves},
	{"SentNeedsNoFlushAndHeldNeedsOne", sentAndHeld},
	{"FullHasNoEffect", fullHasNoEffect},
	{"FrameIsValidUntilTheNextRecv", frameStaysValid},
	{"TrimLosesNothing", trimLosesNothing},
	{"FramesAllocateNothing", noAllocations},
	{"ArmedLinkWakesForAFrame", wakesForFrame},
	{"ArmNoticesAFrameThatIsAlreadyThere", armSeesWaitingFrame},
	{"NoWakeUpForAFrameIsLost", raceForFrames},
	{"NoWakeUpForRoomIsLost", raceForRoom},
	{"FramesSentBeforeThePeerStartsArrive", sentBeforeStart},
	{"FlushedFramesOutliveClose", flushedOutlivesClose},
	{"CloseWakesThePeer", closeWakesPeer},
	{"CloseWakesAPeerThatWaitsForRoom", closeWakesStalledPeer},
	{"SendingOnABrokenLinkMakesRecvFail", sendOnBrokenLink},
	{"WakerIsNotCalledAfterClose", quietAfterClose},
	{"CloseWithoutStartLeavesTheSocketAlone", closeWithoutStart},
	{"CloseWithoutStartFailsAStartedPeer", closeFailsStartedPeer},
	{"ReturnedSocketIsInStep", returnedSocketIsInStep},
	{"APeerThatReturnsItsSocketFirstIsNoFailure", peerReturnsFirst},
	{"ReturnSocketFailsWithoutThePeer", returnWithoutPeer},
	{"HandshakesRunConcurrently", concurrentHandshakes},
	{"ConnectSurvivesABadPeer", badPeers},
	{"ConnectReturnsWhenItsContextEnds", connectHonoursContext},
}

var fileChecks = []check{
	{"EachFileArrivesOnceByItsNumber", filesArriveOnce},
	{"FilesCostNoFrameItsWakeUp", filesLeaveWakeUpsAlone},
	{"CloseDropsTheFilesThatWereNotTaken", closeDropsFiles},
}

var accessChecks = []check{
	{"AccessMovesItsBytesAndNoOthers", accessMovesItsBytesOnly},
	{"AccessKeepsItsOrderAmongFrames", operationsKeepTheirOrder},
	{"AccessAtomicsReturnTheOldWord", atomicsReturnTheOldWord},
	{"AccessWakesAnArmedLink", wakesForCompletion},
	{"AccessThatIsForbiddenTouchesNothing", forbiddenAccessTouchesNothing},
	{"AccessIsForOnePeer", regionIsForOnePeer},
	{"AccessEndsWithCloseOrHalt", nothingIsTouchedAfterTheEnd},
	{"AccessHaltLosesNoFlushedFrame", flushedOutlivesHalt},
	{"AccessRegisterMayRaceHaltAndClose", registerRacesTheEnd},
}

// checksFor adds those of the optional interfaces that p's links have.
func checksFor(t *testing.T, p plugins.Plugin, o Options) []check {
	scope := &scoped{TB: t}
	defer scope.end()
	r := newRig(scope, p, o)
	sides := r.agree()
	defer r.discard(sides[:]...)
	all := slices.Clone(checks)
	if _, ok := sides[0].link.(plugins.FilePasser); ok {
		all = append(all, fileChecks...)
	}
	if _, ok := sides[0].link.(plugins.Accessor); ok {
		all = append(all, accessChecks...)
	}
	return all
}

// scoped cleans up before its test ends, since a transport may hold what the next
// one needs, such as pinned memory.
type scoped struct {
	testing.TB
	cleanups []func()
}

func (s *scoped) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *scoped) end() {
	for _, f := range slices.Backward(s.cleanups) {
		f()
	}
}

// Run holds p to the contract, with a subtest for each promise. It looks for
// leaked descriptors and goroutines in the whole process, so no other test may
// run in parallel with it. The promises of a FilePasser or an Accessor are checked
// if the links are one; the latter's names begin with "Access".
func Run(t *testing.T, p plugins.Plugin, o Options) {
	t.Run("InfoIsValidAndConstant", func(t *testing.T) {
		info := p.Info()
		require.NoError(t, info.Validate())
		require.NotEmpty(t, info.Summary)
		require.NotContains(t, info.Summary, "\n")
		require.Equal(t, info, p.Info())
	})
	networks := []string{"tcp", "unix"}
	if o.Network != "" {
		networks = []string{o.Network}
	}
	for _, o.Network = range networks {
		t.Run(o.Network, func(t *testing.T) {
			for _, c := range checksFor(t, p, o) {
				t.Run(c.promise, func(t *testing.T) {
					forbidLeaks(t)
					c.check(newRig(t, p, o))
				})
			}
		})
	}
}

// Pair returns the dialler's and the listener's link of one connection, not yet
// started. The caller closes both before the test ends, or in a Cleanup that
// it registers afterwards. The transports and sockets are closed after that.
func Pair(t testing.TB, p plugins.Plugin, o Options) (a, b plugins.Link) {
	t.Helper()
	if o.Network == "" {
		o.Network = "unix"
	}
	sides := newRig(t, p, o).agree()
	return sides[0].link, sides[1].link
}
