// Package docs tests the repository's Markdown files: every fenced block, every
// relative link, and the names in code spans. A block that no check fits is a failure.
//
// A block's language picks its check:
//
//   - go: a fragment is type-checked. Its imports are supplied, and its free names come
//     from testdata/names/PAGE.go.txt or else common.go.txt. A main package is also run.
//   - sh: the commands are run by bash, in a folder that has ./heat, after
//     testdata/scenes/prelude.sh. Those of go, but for "go run ./cmd/spindle", are not:
//     their flags and test names must exist, and with HARNESS_FULL their packages compile.
//     Run or not, each spindle command is parsed by the real program, a node must accept
//     each SPINDLE_ value, and paths into the repository must exist.
//   - json, yaml: parsed.
//
// Markers, which are HTML comments just above the fence, add to that or replace it:
//
//	<!-- prints: LINE -->            the program prints this; one marker for each line
//	<!-- client: ARGS -->            it runs as a server, and then again with these arguments
//	<!-- ready: LINE -->             the client starts once the server has printed this
//	<!-- needs: WHAT -->             it cannot run here, and is only type-checked or parsed
//	<!-- from: PATH -->              the block is part of that file; a line "// ..." skips some
//	<!-- before: COMMAND -->         this sets the scene for the commands
//	<!-- except: TEXT, which WHY --> the commands with that text are not run
//	<!-- output of: COMMAND -->      it prints the block, but for ids, sizes, times and places
//	<!-- format: NAME -->            a faults, schema or profile file, for its real parser
//	<!-- diagram -->                 a drawing, which like a mermaid block is not checked
//
// A command finds spindle on its PATH, and testdata/scenes in $SCENES. With -v the
// test logs how many blocks had which check.
package docs
