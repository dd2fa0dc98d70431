// Package model holds Spin models of the two protocols that tests cannot cover
// by running them: the ring with its sleep and wake-up (ring.pml), and the
// hand-over of polling (turns.pml).
//
// Its tests search each model exhaustively, and then again with a fault
// planted, which must be found. They need spin and gcc. A model is written
// after the code, so a change to either protocol changes its model too.
package model
