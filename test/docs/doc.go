// Package docs tests the repository's Markdown files: every fenced block, every
// relative link, and the names in code spans. A block that no check fits is a failure.
//
// A block's language picks its check:
//
//   - go: a fragment is type-checked. Its imports are supplied, and its free names come
//     from testdata/names/PAGE.go.txt or else common.go.txt. A main package is also run.
//   - sh, console: each spindle command is parsed by the real program, and a node must
//     accept each SPINDLE_ value. Paths into the repository, and the flags and test
//     names of a go command, must exist.
//   - json, yaml: parsed.
//
// Markers, which are HTML comments just above the fence, add to that or replace it:
//
//	<!-- prints: LINE -->       the program prints this; one marker for each line
//	<!-- client: ARGS -->       it runs as a server, and then again with these arguments
//	<!-- ready: LINE -->        the client starts once the server has printed this
//	<!-- needs: WHAT -->        it cannot run here, and is only type-checked
//	<!-- from: PATH -->         the block is part of that file; a line "// ..." skips some
//	<!-- run -->                the commands are run too, in a folder that has ./heat
//	<!-- run: COMMAND -->       the same, after this one
//	<!-- output of: COMMAND --> it prints the block, but for ids, sizes, times and places
//	<!-- format: NAME -->       a faults, schema or profile file, for its real parser
//	<!-- diagram -->            a drawing, which like a mermaid block is not checked
//
// A command finds spindle on its PATH, and testdata/scenes in $SCENES. With -v the
// test logs how many blocks had which check.
package docs
