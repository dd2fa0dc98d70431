//go:build race

package pubsub

const raceDetector = true
