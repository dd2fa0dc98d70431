// Package observe looks into running programs, and explains what it sees.
//
// [Look] takes a [Picture]: what each process waits for, what waits for it, and which
// deadlocks that makes. It is what spindle ps prints, and [Handler] and [DumpOnSignal] offer
// it from within a program. The package also renders traffic profiles.
//
// No picture has a payload. Names and texts are the programs' own, and stay text in all
// that this package writes.
package observe
