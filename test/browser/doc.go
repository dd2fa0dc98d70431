// Package browser tests the page of spindle view in headless Chromium, against real jobs.
// It is a module of its own, to keep the browser's driver out of Spindle's requirements.
//
// With BROWSER_SHOTS=DIR the tests save screenshots there, in light and in dark.
package browser
