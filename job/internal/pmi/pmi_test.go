package pmi

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve returns a client of a launcher that writes what answer returns.
func serve(t *testing.T, answer func(message) string) *Client {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { ours.Close() })
	go func() {
		for lines := bufio.NewScanner(theirs); lines.Scan(); {
			if text := answer(parseMessage(lines.Text())); text != "" {
				fmt.Fprint(theirs, text)
			}
		}
	}()
	return NewClient(ours)
}

// withStore is a launcher with the tightest limits that the client takes.
func withStore(t *testing.T, store map[string]string) *Client {
	c := serve(t, func(m message) string {
		switch m["cmd"] {
		case "init":
			return "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n"
		case "get_maxes":
			return "cmd=maxes kvsname_max=32 keylen_max=32 vallen_max=32\n"
		case "get_my_kvsname":
			return "cmd=my_kvsname kvsname=s\n"
		case "put":
			assert.Less(t, len(m["value"]), 32)
			store[m["key"]] = m["value"]
			return "cmd=put_result rc=0\n"
		}
		if value, ok := store[m["key"]]; ok {
			return "cmd=get_result rc=0 value=" + value + "\n"
		}
		return "cmd=get_result rc=-1 msg=not found value=unknown\n"
	})
	require.NoError(t, c.Init(t.Context()))
	return c
}

func TestAnyValuePassesTheLaunchersLimits(t *testing.T) {
	c := withStore(t, map[string]string{"bad.0": "xy.", "endless.0": "+"})
	for n := range 40 {
		want := strings.Repeat("a= \n", 10)[:n]
		require.NoError(t, c.Put(t.Context(), "k", want))
		got, err := c.Get(t.Context(), "k")
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	assert.ErrorContains(t, c.Put(t.Context(), strings.Repeat("k", 30), ""), "at most 31 bytes")
	assert.ErrorContains(t, c.Put(t.Context(), "k", strings.Repeat("v", maxEntry+1)), "at most 4096")
	for key, want := range map[string]string{"none": "no such entry", "bad": "malformed", "endless": "malformed"} {
		_, err := c.Get(t.Context(), key)
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyAMappingToOneHostMeansOneHost(t *testing.T) {
	for mapping, want := range map[string]bool{
		"(vector,(0,1,4))": true, "(vector,(0,1,1),(0,1,2))": true, "(vector,(0,2,1))": false, "(vector,(0,1,2),(1,1,1))": false, "": false,
	} {
		got, err := withStore(t, map[string]string{"PMI_process_mapping": mapping}).OneHost(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, got, mapping)
	}
}

func TestTheClientGoesOnAfterABarrierThatItGaveUp(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	c := serve(t, func(m message) string {
		if m["cmd"] == "barrier_in" {
			giveUp()
			return ""
		}
		return "cmd=barrier_out\ncmd=lookup_result info=ok port=here\n"
	})
	require.ErrorIs(t, c.Barrier(ctx), context.Canceled)
	found, err := c.Lookup(t.Context(), "a")
	require.NoError(t, err)
	assert.True(t, found)
}

func TestAWrongAnswerIsAnError(t *testing.T) {
	for answer, want := range map[string]string{
		"cmd=response_to_init pmi_version=2\n": `speaks version "2"`,
		"cmd=response_to_init rc=-1 msg=no\n":  `refused: rc "-1": "no"`,
		"\x1b[0m\n":                            `answered with ""`,
		strings.Repeat("a", 2*maxLine):         "a line of over",
	} {
		assert.ErrorContains(t, serve(t, func(message) string { return answer }).Init(t.Context()), want)
	}
}
