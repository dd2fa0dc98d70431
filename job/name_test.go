package job_test

import (
	"encoding/json"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/spindle-go/spindle/job"
)

// Few values make equal fields likely. rapid prints the seed of a failure.
var (
	someField = rapid.OneOf(rapid.SampledFrom([]uint32{0, 1, 1 << 16, job.AnyRank, job.InvalidRank}), rapid.Uint32())
	someName  = rapid.Custom(func(t *rapid.T) job.Name {
		return job.Name{Job: job.ID(someField.Draw(t, "job")), Rank: someField.Draw(t, "rank"), Epoch: someField.Draw(t, "epoch")}
	})
)

func TestANamePrintsInBothForms(t *testing.T) {
	for name, want := range map[job.Name][2]string{
		{}:                              {"[[0,0],0]", "0.0"},
		{Job: job.NewID(2, 1), Rank: 3}: {"[[2,1],3]", "131073.3"},
		{Job: job.NewID(65535, 7), Rank: 3, Epoch: 9}: {"[[65535,7],3,9]", "4294901767.3.9"},
		{Job: job.NewID(2, 1), Rank: job.AnyRank}:     {"[[2,1],*]", "131073.*"},
		job.AnyName():     {"[[*],*,*]", "*.*.*"},
		job.InvalidName(): {"[[$],$,$]", "$.$.$"},
	} {
		assert.Equal(t, want, [2]string{name.String(), name.Compact()})
	}
}

func TestOtherSpellingsOfAWildcardParse(t *testing.T) {
	for _, text := range []string{"[[WILDCARD],INVALID]", "[[*,*],$]", "[*,$]", "*.$.0"} {
		name, err := job.ParseName(text)
		require.NoError(t, err)
		assert.Equal(t, job.Name{Job: job.AnyID, Rank: job.InvalidRank}, name, text)
	}
}

func TestAWrongNameIsAnErrorThatSaysWhy(t *testing.T) {
	for text, why := range map[string]string{
		"": "want [[family", "7": "want [[family", "[]": "want [[family", "[[1,2]]": "want [[family", "[[1,2],3": "want [[family",
		"[[65536,0],0]": "family", "[[0,65536],0]": "local job", "[[*,1],0]": "family", "[[1],0]": "job ID",
		"4294967296.0": "job ID", ".1": "job ID", "1 .1": "job ID", "1.": "rank", "1.-1": "rank", "1.+1": "rank", "1.0x1": "rank",
		"1.4294967296": "rank", "1.2.": "epoch", "1.2.3.4": "epoch", "[[1,2],3,4,5]": "epoch",
	} {
		name, err := job.ParseName(text)
		assert.ErrorContains(t, err, why, "%q", text)
		assert.Equal(t, job.InvalidName(), name)
	}
}

func TestNamesAndTheirPartsParseBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := someName.Draw(t, "name")
		same := func(want any) func(any, error) {
			return func(got any, err error) {
				require.NoError(t, err)
				require.Equal(t, want, got)
			}
		}
		same(name)(job.ParseName(name.String()))
		same(name)(job.ParseName(name.Compact()))
		same(name.Job)(job.ParseID(name.Job.String()))
		same(name.Job)(job.ParseID(name.Job.Compact()))
		same(name.Job)(job.ParseIDParts(name.Job.FamilyString(), name.Job.LocalString()))
		same(name.Job)(job.NewID(name.Job.Family(), name.Job.Local()), nil)
		same(name.Rank)(job.ParseRank(job.FormatRank(name.Rank)))
		same(name.Epoch)(job.ParseEpoch(job.FormatEpoch(name.Epoch)))
	})
}

func TestNamesIDsAndHostsMarshalAsText(t *testing.T) {
	type record struct {
		Hosts map[job.Name]job.Host
		Job   job.ID
	}
	const text = `{"Hosts":{"[[2,1],3,1]":"arm64.$"},"Job":"[2,1]"}`
	want := record{map[job.Name]job.Host{{Job: job.NewID(2, 1), Rank: 3, Epoch: 1}: {CPUType: "arm64"}}, job.NewID(2, 1)}
	data, err := json.Marshal(want)
	require.NoError(t, err)
	assert.JSONEq(t, text, string(data))
	var got record
	require.NoError(t, json.Unmarshal(data, &got))
	require.Error(t, json.Unmarshal([]byte(`{"Job":"[2]"}`), &got))
	assert.Equal(t, want, got)
}

func TestComparisonLooksAtTheChosenFieldsInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := someName.Draw(t, "a"), someName.Draw(t, "b")
		fields := job.Fields(rapid.IntRange(0, int(job.ByAll|job.Wild)).Draw(t, "fields"))
		var left, right []uint32
		add := func(field job.Fields, x, y, wholeX, wholeY uint32) {
			if wild := wholeX == job.AnyRank || wholeY == job.AnyRank; fields&field != 0 && (fields&job.Wild == 0 || !wild) {
				left, right = append(left, x), append(right, y)
			}
		}
		add(job.ByFamily, uint32(a.Job>>16), uint32(b.Job>>16), uint32(a.Job), uint32(b.Job))
		add(job.ByLocal, uint32(a.Job&0xffff), uint32(b.Job&0xffff), uint32(a.Job), uint32(b.Job))
		add(job.ByRank, a.Rank, b.Rank, a.Rank, b.Rank)
		add(job.ByEpoch, a.Epoch, b.Epoch, a.Epoch, b.Epoch)
		require.Equal(t, slices.Compare(left, right), a.CompareBy(b, fields))
		require.Equal(t, a == b, a.Compare(b) == 0)
		require.True(t, a.Matches(job.AnyName()))
		require.Equal(t, a.Job == b.Job && a.Rank == b.Rank, a.Hash() == b.Hash())
	})
}

func TestEveryJobKnowsItsLauncher(t *testing.T) {
	name := job.Name{Job: job.NewID(9, 4), Rank: 3, Epoch: 2}
	assert.Equal(t, "[[9,0],0]", name.Launcher().String())
	assert.True(t, name.Launcher().IsDaemon())
	assert.False(t, name.IsDaemon())
	assert.False(t, job.AnyName().Launcher().IsDaemon())
	assert.Equal(t, job.InvalidID, job.InvalidID.Launcher().Job)
}

func TestAHostParsesBack(t *testing.T) {
	assert.Equal(t, "amd64.Xeon @ 2.20GHz", job.Host{CPUType: "amd64", CPUModel: "Xeon @ 2.20GHz"}.String())
	assert.Equal(t, "$.$", job.Host{}.String())
	assert.Equal(t, runtime.GOARCH, job.ThisHost().CPUType)
	for _, text := range []string{"", "amd64", "amd64.", ".x"} {
		_, err := job.ParseHost(text)
		assert.ErrorContains(t, err, "want type.model")
	}
	part := rapid.OneOf(rapid.StringMatching(`([.$%a]|%2[45E]){0,4}`), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		want := job.Host{CPUType: part.Draw(t, "type"), CPUModel: part.Draw(t, "model")}
		got, err := job.ParseHost(want.String())
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestADurationGetsTheUnitThatItRoundsTo(t *testing.T) {
	const us, ms = time.Microsecond, time.Millisecond
	for d, want := range map[time.Duration]string{
		0: "0 µs", -1: "0 µs", 850 * us: "850 µs", ms - 1: "1.00 ms", 12344 * us: "12.34 ms", time.Second - 1: "1.00 s",
		-4560 * ms: "-4.56 s", time.Minute - ms: "1:00 min", 187 * time.Second: "3:07 min", time.Hour - ms: "1:00:00 h",
		math.MinInt64: "-2562047:47:17 h",
	} {
		assert.Equal(t, want, job.FormatDuration(d))
	}
}

func FuzzWhatParsesPrintsAndParsesAgain(f *testing.F) {
	for _, seed := range []string{"[[1,2],3,4]", "65537.*.$", "[[*],$]", "[1,2]", "[", "[,]", "a%2Eb.c.d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		settles(t, text, job.ParseName, job.Name.String)
		settles(t, text, job.ParseName, job.Name.Compact)
		settles(t, text, job.ParseID, job.ID.String)
		settles(t, text, job.ParseRank, job.FormatRank)
		settles(t, text, job.ParseHost, job.Host.String)
	})
}

func settles[T comparable](t *testing.T, text string, parse func(string) (T, error), format func(T) string) {
	if first, err := parse(text); err == nil {
		second, err := parse(format(first))
		require.NoError(t, err)
		require.Equal(t, first, second)
	}
}
