package main

// Under emulation a scene costs a second before it does anything, and the suites
// have some 300 for each plugin. These are the ones that lean hardest on the link,
// mostly in one variant each. Each is a pattern for go test's -run.

var corePromises = []string{
	// Order.
	"EachThreshold/default/^posted", "RingsWrap/^posted", "WhateverTheSizes", "KeepsEachConnectionsOrder", "DoesNotHoldUp",
	// Budgets.
	"DataMayBeReused", "PastTheBudget/announced", "ControlFrames", "AFlood",
	// Contexts.
	"AnEndedSend", "ASenderWithdraws", "ATransferThatHasBegun/Cancel", "IfAndOnlyIf", "DeadlinesRacing",
	// Sizes.
	"AnEmptyMessage", "TheLargestMessage", "AShortBuffer/^posted", "SendParts",
	// Closing.
	"LeavesWithoutAnotherCall/sleep", "NilFromFlush/^(Flush|Close)", "CloseLosesNothing", "CloseLetsASend",
	"BothSidesMayClose", "ThePeerIsStuck/^Close", "AbortEnds",
	// Loss.
	"FailsEveryCallWhether/sleep", "NoticedWithoutAnyCall", "KilledInMidStream/adaptive", "DiesOrFreezes",
	"ASilentPeer", "KillLeavesNothing",
	// Trust, and the choice of a plugin.
	"GarbageInPlace", "TheBestPluginInCommon",
	// Idling.
	"AnIdleNode", "EveryPollModeWorks$/(spin|sleep)", "NoWakeUpIsLost/sleep",
	// Goroutines. Allocations are left out: rounds are so slow here that what a
	// node allocates by the clock comes close to the bound for a round.
	"EveryCallMayRace/^Close", "ARandomWorkload/least",
}

var coreSuspension = []string{
	"SuspendReleasesTheTransport/plain", "QueuedMessagesSurvive/listener", "AnUnmatchedAnnouncement",
	"SuspendAndResumeAtOnce/plain", "SuspensionsUnderTraffic/(plain|both)", "SuspendFinishesALargeMessage",
	"ResumeMayEndOnAnotherPlugin/plain", "ASuspendedConnectionLosesNothing/dialler", "DeathIsSeenWhileSuspended",
}

var coreOneSided = []string{
	"AllKinds", "NeverOvertakes", "ThoughPeersHammer", "ClosedWindowRefuses", "OwnRight", "ThoughItsOffsetOverflows",
	"Linearizable", "SuspensionsUnder", "KilledOwner", "StoppedPeer",
}

// A peer that misbehaves while UCX 1.13 connects can make it abort, so that check is left out.
var coreUCX = []string{"OnRDMA/(TheCard|unix)/(FlushedFramesOut|AccessMoves|AccessEnds)"}

// A few that lean on the libraries' RDMA. test/libraries/run plays all on their other transports.
var (
	corePromisesOnLibraries = []string{"EachThreshold/default/^posted", "ATransferThatHasBegun/Cancel", "CloseLosesNothing", "KilledInMidStream/adaptive"}
	coreOneSidedOnLibraries = []string{"AllKinds", "ClosedWindowRefuses", "KilledOwner"}
)
