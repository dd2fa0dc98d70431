package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnlyAWholeVerdictOfZeroIsASuccess(t *testing.T) {
	for console, want := range map[string]string{
		"hello\nverdict X: 0\nlater\n": "",
		"hello\nverdict X: 0\r\n":      "",
		"hello\nverdict X: 10\n":       "exit status 10",
		"hello\nverdict X: 0":          errNoVerdict.Error(),
		"hello\nverdict Y: 0\nPASS\n":  errNoVerdict.Error(),
	} {
		var out strings.Builder
		err := relay(&out, strings.NewReader(console), "verdict X: ")
		if want == "" {
			assert.NoError(t, err, "%q", console)
			assert.Equal(t, "hello\n", out.String())
		} else {
			assert.ErrorContains(t, err, want, "%q", console)
		}
	}
}

func TestAModuleLoadsOnceAndAfterWhatItNeeds(t *testing.T) {
	const dependencies = "a/rxe.ko: b/verbs.ko b/core.ko\nb/verbs.ko: b/core.ko\nb/core.ko:\nc/crc-32.ko.xz: b/core.ko\nd/other.ko:\n"
	assert.Equal(t, []string{"b/core.ko", "b/verbs.ko", "a/rxe.ko", "c/crc-32.ko.xz"}, loadOrder(dependencies, []string{"rxe", "built_in", "crc_32"}))
}

func TestEveryMissingPackageIsNamed(t *testing.T) {
	dir := t.TempDir()
	err := checkNeeds(need{"one", filepath.Join(dir, "*.so")}, need{"here", dir}, need{"two", filepath.Join(dir, "absent")})
	assert.EqualError(t, err, "missing Debian packages: apt-get install one two")
}

func TestAnyWordPassesTheShellUnchanged(t *testing.T) {
	words := []string{"a b", "it's", "$HOME `id`", "", "*", "two\nlines"}
	text, err := output(t.Context(), "", "sh", "-c", "printf '[%s]' "+quote(words...))
	require.NoError(t, err)
	assert.Equal(t, "["+strings.Join(words, "][")+"]", text)
}

func TestASecondGuestWaitsForTheFirst(t *testing.T) {
	cache := t.TempDir()
	first, err := lockCache(t.Context(), cache)
	require.NoError(t, err)
	defer first.Close()
	ctx, cancel := context.WithTimeout(t.Context(), perftestPoll)
	defer cancel()
	_, err = lockCache(ctx, cache)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAReportHasWhatFailedOrNeverEndedAndNothingElse(t *testing.T) {
	counts, failures := digest(`=== RUN   TestA
=== RUN   TestA/good
quiet
=== RUN   TestA/bad
=== PAUSE TestA/bad
=== RUN   TestA/absent
=== CONT  TestA/bad
the cause
--- FAIL: TestA (0.00s)
    --- PASS: TestA/good (0.00s)
    --- SKIP: TestA/absent (0.00s)
    --- FAIL: TestA/bad (0.00s)
=== RUN   TestB
panic: a crash
`)
	assert.Equal(t, map[string]int{"PASS": 1, "SKIP": 1, "FAIL": 1, "": 1}, counts)
	assert.Equal(t, "--- FAIL: TestA/bad\nthe cause\n--- FAIL: TestB\npanic: a crash\n", failures)
}

func TestASuiteFailsTheListUnlessATestPassesAndNoneFails(t *testing.T) {
	program := func(name, verdict, status string) suite {
		binary := filepath.Join(t.TempDir(), name)
		script := "#!/bin/sh\n[ -n \"$HARNESS_RDMA\" ] || exit 9\necho '=== RUN   TestA'\necho '--- " + verdict + ": TestA (0.00s)'\nexit " + status
		require.NoError(t, os.WriteFile(binary, []byte(script), 0o700))
		return suite{testProgram: testProgram{Binary: binary}, Name: name}
	}
	p := plan{Lanes: 1, Suites: []suite{
		program("fails", "FAIL", "1"), program("skips", "SKIP", "0"), program("passes", "PASS", "0"), program("leaks", "PASS", "1"),
	}}
	var out strings.Builder
	assert.EqualError(t, p.do(t.Context(), &out), "failed: fails, skips, leaks")
	assert.Contains(t, out.String(), "ok   passes")
}

func TestEveryCoreSelectionNamesATest(t *testing.T) {
	for _, entry := range list {
		files, err := filepath.Glob(filepath.Join("../..", entry.packages, "*_test.go"))
		require.NoError(t, err)
		require.NotEmpty(t, files, entry.packages)
		var source strings.Builder
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			source.Write(text)
		}
		for _, selection := range entry.core {
			name, _, _ := strings.Cut(selection, "/")
			found := regexp.MustCompile(`func Test\w*` + strings.ReplaceAll(name, "$", `\(`)).MatchString(source.String())
			assert.True(t, found, "%s has no test %q", entry.packages, name)
		}
	}
}

func TestPerftestsFiguresAreReadInOurUnits(t *testing.T) {
	latency, err := comparison{test: "latency", size: 8}.parse(" #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec]\n 8 2000 10.5 900.1 42.25 50.0\n---\n")
	require.NoError(t, err)
	assert.InDelta(t, 42.25, latency, 1e-9)
	bandwidth, err := comparison{test: "bandwidth", size: 4096}.parse(" #bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]\n 4096 100 120.00 100.00 0.1\n")
	require.NoError(t, err)
	assert.InDelta(t, 104.8576, bandwidth, 1e-9)
	_, err = comparison{test: "latency", size: 8, program: "ib_write_lat"}.parse("no device")
	assert.ErrorContains(t, err, "ib_write_lat gave no figure")
}
