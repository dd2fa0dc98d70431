// Package view serves the page of spindle view, for a live job or a recorded trace.
//
// The page is embedded and fetches nothing from elsewhere. A [Handler] answers only on
// loopback, and only to its own origin. Other users of the host can reach loopback too, so
// all but the page's own files need the handler's token.
//
// The size of an answer depends on the pixels and the processes that it is for, never on
// the number of events. What the page fetches is no API, and may change with any release.
package view
