package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func profileFiles(dir string) (names []string) {
	for _, e := range got(os.ReadDir(dir)) {
		names = append(names, e.Name())
	}
	return names
}

func TestASpawnedJobsProfilesLieBesideItsParentsAndARerunReplacesBoth(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	for range 2 {
		h.run(0, "SPINDLE_PROFILE="+dir+"/p run -n 2 RANK parent")
		assert.Equal(t, []string{"p.0.prof", "p.1.prof", "p.job2.0.prof", "p.job2.1.prof", "p.job2.2.prof"}, profileFiles(dir))
	}
	stdout, stderr := h.run(0, "profile --kind E --format csv "+dir+"/p")
	assert.Equal(t, "from/to,0,1,2:0,2:1,2:2\n0,0,0,0,0,5\n1,0,0,0,0,5\n2:0,0,0,0,0,0\n2:1,0,0,0,0,0\n2:2,10,10,0,0,0\n", stdout)
	assert.Contains(t, stderr, "p.job2.0.prof is of another job")
}

func TestARestartedRanksProfileLiesBesideItsEarlierOne(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	h.run(0, "SPINDLE_PROFILE="+dir+"/p run --restart 1 sh -c", `"$@" && [ $SPINDLE_JOB_EPOCH = 1 ]`, "sh", "RANK", "sum")
	assert.Equal(t, []string{"p.0.prof", "p.epoch1.0.prof"}, profileFiles(dir))
}

func TestProfilePrintsEachFormAndSaysWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "p")
	require.NoError(t, os.WriteFile(name+".0.prof", []byte("E\t0\t1\t2048 bytes\t3 msgs sent\nI\t0\t1\t1 bytes\t1 msgs sent\n"), 0o600))
	for args, want := range map[string]string{
		name:                                     "2KiB",
		dir + " --count messages --format CSV":   "\n0,0,4\n",
		dir + " " + name + ".0.prof --json":      `{"from":"0","to":"1","messages":4,"bytes":2049}`,
		name + " --kind internal,c --format svg": "<title>0 to 1: 1 bytes",
	} {
		stdout, stderr := run(t, 0, "profile "+args)
		assert.Contains(t, stdout, want)
		assert.Equal(t, "ranks without a profile here, whose rows are empty: 1\n", stderr)
	}
	for args, want := range map[string]string{
		"": "name the profiles", "x --kind z": `unknown kind "z"`, "x --format png": "table, csv, svg", "x --count n": "bytes, messages", "x --json --format csv": "not both",
	} {
		_, stderr := run(t, exitUsage, "profile "+args)
		assert.Contains(t, stderr, want)
	}
	require.NoError(t, os.WriteFile(name+".1.prof", []byte("\nE\t1\t0\tmany bytes\t3 msgs sent\n"), 0o600))
	for args, want := range map[string]string{name: `p.1.prof: line 2: "many bytes"`, name + "x": "no file or folder"} {
		stdout, stderr := run(t, exitFailure, "profile "+args)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, want)
	}
}

func TestBenchPlotsEachMeasurementThatHasAValue(t *testing.T) {
	file := filepath.Join(t.TempDir(), "curves.svg")
	stdout, _ := run(t, 0, "bench --plugin self --duration 2ms --size 1K,0,8 --json --plot "+file)
	assert.Len(t, objects(t, stdout), 6)
	text := got(os.ReadFile(file))
	assert.NotRegexp(t, `NaN|Inf`, string(text))
	var plot struct {
		Panels []struct {
			Texts  []string `xml:"text"`
			Points []string `xml:"circle>title"`
		} `xml:"g"`
	}
	require.NoError(t, xml.Unmarshal(text, &plot))
	require.Len(t, plot.Panels, 2)
	assert.Subset(t, plot.Panels[0].Texts, []string{"Latency", "self", "0B", "1KiB"})
	assert.Regexp(t, `^self, 0B: .*s\|self, 8B: .*s\|self, 1KiB: .*s$`, strings.Join(plot.Panels[0].Points, "|"))
	assert.Regexp(t, `^self, 8B: .*B/s\|self, 1KiB: .*B/s$`, strings.Join(plot.Panels[1].Points, "|"))

	_, stderr := run(t, exitFailure, "bench --plot "+file+"/x.svg")
	assert.NotContains(t, stderr, "[1/", "nothing is measured in vain")
	_, stderr = run(t, exitUsage, "bench --plot latency")
	assert.Contains(t, stderr, "ends in .svg")
	_, stderr = run(t, exitUsage, "bench --plot x.svg --listen unix:x")
	assert.Contains(t, stderr, "the dialler")
}
