// Package lifecycle holds connections to what is promised of their life cycle:
// declaring, suspending and healing. It has only tests, with real processes, on
// every plugin and through the public API alone. Faults come from plugins/fault.
package lifecycle
