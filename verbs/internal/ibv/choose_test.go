package ibv

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheBestActivePortAndAddressAreChosen(t *testing.T) {
	gid := func(port, index, kind uint32, ip string) cGID {
		return cGID{gid: netip.MustParseAddr(ip).As16(), index: index, port: port, kind: kind}
	}
	up, down := cPortAttr{state: portActive, layer: layerEthernet}, cPortAttr{state: 1, layer: layerEthernet}
	roce := survey{name: "roce", ports: []cPortAttr{down, up}, gids: []cGID{
		gid(1, 0, gidRoCEv2, "192.0.2.9"),
		gid(2, 0, 1, "fe80::1"), gid(2, 1, gidRoCEv2, "fe80::1"), gid(2, 2, gidRoCEv2, "2001:db8::1"),
		gid(2, 3, 1, "192.0.2.1"), gid(2, 4, gidRoCEv2, "192.0.2.1"), gid(2, 5, gidRoCEv2, "192.0.2.2"),
	}}
	only := func(n int) survey { return survey{name: "roce", ports: roce.ports, gids: roce.gids[:n]} }
	infiniband := func(state uint32) survey {
		return survey{name: "ib", ports: []cPortAttr{{state: state}}, gids: []cGID{gid(1, 0, 0, "fe80::2")}}
	}
	for name, c := range map[string]struct {
		devices []survey
		options map[string]string
		want    [3]int // device, port, GID
		advice  string
	}{
		"IPv4 on RoCE v2":      {devices: []survey{roce}, want: [3]int{0, 2, 4}},
		"then routable IPv6":   {devices: []survey{only(5)}, want: [3]int{0, 2, 2}},
		"then link-local":      {devices: []survey{only(3)}, want: [3]int{0, 2, 1}},
		"then RoCE v1":         {devices: []survey{only(2)}, want: [3]int{0, 2, 0}},
		"InfiniBand first":     {devices: []survey{roce, infiniband(portActive)}, want: [3]int{1, 1, 0}},
		"past a broken device": {devices: []survey{{err: errors.New("broken")}, roce}, want: [3]int{1, 2, 4}},
		"as set":               {devices: []survey{infiniband(portActive), roce}, options: map[string]string{"device": "roce", "port": "2", "gid": "0"}, want: [3]int{1, 2, 0}},
		"a port that is down":  {devices: []survey{roce}, options: map[string]string{"port": "1"}, advice: "port 1 of roce is down: check its cable"},
		"no subnet manager":    {devices: []survey{infiniband(portInit)}, advice: "opensm"},
		"no address":           {devices: []survey{only(1)}, advice: "give its network interface an IP address"},
		"no such device":       {devices: []survey{roce}, options: map[string]string{"device": "x"}, advice: `named "x": set the option device to one of roce`},
		"no such port":         {devices: []survey{roce}, options: map[string]string{"port": "3"}, advice: "change the option port"},
		"no such GID":          {devices: []survey{roce}, options: map[string]string{"gid": "9"}, advice: "has no GID 9"},
	} {
		t.Run(name, func(t *testing.T) {
			w, err := parseWish(c.options)
			require.NoError(t, err)
			got, err := choose(c.devices, w)
			if c.advice != "" {
				require.ErrorContains(t, err, c.advice)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.want, [3]int{got.device, int(got.gid.port), int(got.gid.index)})
		})
	}
}

func TestABadOptionIsNamed(t *testing.T) {
	for _, bad := range [][2]string{{"port", "0"}, {"port", "one"}, {"gid", "-1"}, {"gid", "256"}} {
		_, err := parseWish(map[string]string{bad[0]: bad[1]})
		require.ErrorContains(t, err, "option "+bad[0])
	}
}

func TestAPathSuitsTheFabric(t *testing.T) {
	address := func(ip string, ethernet bool) Address {
		return Address{GID: netip.MustParseAddr(ip).As16(), LID: 7, MTU: 1024, Ethernet: ethernet}
	}
	infiniband := &Device{Port: 1, Address: address("fe80::1", false)}
	roce := &Device{Port: 1, GIDIndex: 3, Address: address("192.0.2.1", true)}

	path, err := infiniband.pathTo(address("fe80::2", false))
	require.NoError(t, err)
	require.EqualValues(t, 7, path.lid)
	require.NotZero(t, path.global, "a virtual function needs it in its own subnet too")
	path, err = infiniband.pathTo(address("fec0::2", false))
	require.NoError(t, err)
	require.NotZero(t, path.global, "another subnet")
	peer := address("192.0.2.2", true)
	path, err = roce.pathTo(peer)
	require.NoError(t, err)
	require.Equal(t, cPath{gid: peer.GID, gidIndex: 3, hops: hopLimit, lid: 7, global: 1, port: 1}, path)
	for _, stranger := range []Address{infiniband.Address, address("2001:db8::1", true)} {
		_, err = roce.pathTo(stranger)
		require.ErrorContains(t, err, "cannot reach")
	}
}

func TestAPeersAddressIsChecked(t *testing.T) {
	good := Address{GID: [16]byte{15: 1}, LID: 300, MTU: 4096, Ethernet: true}
	got, err := ParseAddress(good.Append(nil))
	require.NoError(t, err)
	require.Equal(t, good, got)
	for _, bad := range [][]byte{nil, append(good.Append(nil), 0), Address{MTU: 1000}.Append(nil), Address{MTU: 8192}.Append(nil)} {
		_, err = ParseAddress(bad)
		require.Error(t, err)
	}
}
