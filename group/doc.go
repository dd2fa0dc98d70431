// Package group gives processes ranks, and collective operations among them.
//
// A [Group] comes from a job, from [Form] or [Meet], or from another group. Its
// members send to each other by rank, and connections are made when they are first
// needed. Each group has its own spaces, so no receive takes another group's messages
// or those of a collective.
//
// Every member calls a group's collectives in the same order, with the same root,
// operation, type and length. Results do not depend on timing: floating-point ones
// have the same bits on every rank, and in every run with as many ranks.
//
// A call that needs a member who has gone returns a [*LostError] and does not hang.
// A collective that fails on one rank fails, with all later ones, on each rank that has
// not finished it; [Group.Shrink] then gives the survivors a group that works.
//
// Every method is safe from many goroutines. A group's collectives take turns.
package group
