// Package matching pairs messages with receives by source and tag.
//
// A space has one [Posted], the receives that wait for a message, and one
// [Unexpected], the messages that wait for a receive. Both answer with the
// earliest entry that matches. They are pure logic: the caller serialises
// access, owns the entries and bounds their number, which must stay under 2^30.
//
// Each queue is a list in order, and a search looks at its first few entries.
// Only a search that has to go further uses an index, and files there what it
// passes over, so that no entry is passed twice for one mask. A match then
// costs amortised constant time at any depth, whichever tags a peer chooses.
//
// An index holds nothing that the list does not, so it can be dropped at any
// time. That is how it grows and shrinks, and nothing else allocates but
// OfSource.
package matching
