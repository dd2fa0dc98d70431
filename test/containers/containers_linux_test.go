package containers

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Within a container the user is not root, so it has no capability.
const innerUser, innerGroup, innerSharedGroup = 1000, 1000, 2000

const containerFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWNS

func mapID(inner, outer int) []syscall.SysProcIDMap {
	return []syscall.SysProcIDMap{{ContainerID: inner, HostID: outer, Size: 1}}
}

// startContainer starts an agent that is the test's user on the host.
func startContainer(t *testing.T) *agent {
	t.Helper()
	return startAgent(t, &unix.SysProcAttr{
		Cloneflags:  containerFlags,
		UidMappings: mapID(innerUser, os.Getuid()), GidMappings: mapID(innerGroup, os.Getgid()),
	})
}

// startContainerAs starts an agent whose user and group on the host are id. It
// is also in the host's group shared, unless that is zero.
func startContainerAs(t *testing.T, id, shared int) *agent {
	t.Helper()
	attr := &unix.SysProcAttr{
		Cloneflags:  containerFlags,
		UidMappings: mapID(innerUser, id), GidMappings: mapID(innerGroup, id), GidMappingsEnableSetgroups: true,
		Credential: &syscall.Credential{Uid: innerUser, Gid: innerGroup},
	}
	if shared != 0 {
		attr.GidMappings = append(attr.GidMappings, mapID(innerSharedGroup, shared)...)
		attr.Credential.Groups = []uint32{innerSharedGroup}
	}
	return startAgent(t, attr)
}

// sharedFolder is in /tmp, since other users may not get to TMPDIR.
func sharedFolder(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "spindle")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o777))
	return dir
}

// requireIsolated checks that the containers are what the tests take them for.
func requireIsolated(t *testing.T, a, b *agent) {
	t.Helper()
	for _, kind := range []string{"pid", "net", "mnt", "user"} {
		seen := make(map[string]bool)
		for _, pid := range []int{os.Getpid(), a.pid(), b.pid()} {
			namespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
			require.NoError(t, err)
			seen[namespace] = true
		}
		require.Len(t, seen, 3, kind)
	}
	for _, pid := range []int{a.pid(), b.pid()} {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		require.NoError(t, err)
		require.Contains(t, string(status), "CapEff:\t0000000000000000")
	}
}

func TestContainersThatShareAFolderGetSharedMemory(t *testing.T) {
	server, client := startContainer(t), startContainer(t)
	requireIsolated(t, server, client)
	for _, key := range []string{"", "a key of more than 16 bytes"} {
		addr := server.open(`"Name": "server", "Key": "`+key+`"`).do("listen", "unix:"+sharedFolder(t)+"/s")
		assert.Equal(t, "server over shm", client.open(`"Key": "`+key+`"`).do("dial", addr), "key %q", key)
	}
}

func TestContainersOfTwoUsersGetSharedMemoryThroughTheSocketsGroup(t *testing.T) {
	if os.Getuid() != 0 {
		lack(t, "root", errors.New("only root can start processes of two users"))
	}
	const serverID, clientID, strangerID, group = 61001, 61002, 61003, 61000
	server, client := startContainerAs(t, serverID, group), startContainerAs(t, clientID, group)
	requireIsolated(t, server, client)
	path := sharedFolder(t) + "/s"
	client.open("")

	server.open(`"SocketMode": `+fmt.Sprint(0o660)).do("listen", "unix:"+path)
	assert.Contains(t, client.fail("dial", "unix:"+path), "permission denied", "without the group")

	server.do("setenv", "SPINDLE_SOCKET_MODE", "660")
	server.do("setenv", "SPINDLE_SOCKET_GROUP", fmt.Sprint(innerSharedGroup))
	addr := server.open(`"Name": "server"`).do("listen", "unix:"+path)
	var file unix.Stat_t
	require.NoError(t, unix.Lstat(path, &file))
	assert.Equal(t, []uint32{serverID, group, unix.S_IFSOCK | 0o660}, []uint32{file.Uid, file.Gid, file.Mode})
	assert.Equal(t, "server over shm", client.do("dial", addr))

	stranger := startContainerAs(t, strangerID, 0).open("")
	assert.Contains(t, stranger.fail("dial", addr), "permission denied")
	assert.Contains(t, stranger.fail("listen", addr), "cannot tell whether a process has the socket")
	assert.Equal(t, "server over shm", client.do("dial", addr))
}

func TestAGroupThatIsNotOursIsExplainedAndLeavesNoFile(t *testing.T) {
	path := sharedFolder(t) + "/s"
	assert.Contains(t, startContainer(t).open(`"SocketGroup": "4242"`).fail("listen", "unix:"+path), "SPINDLE_SOCKET_GROUP")
	assert.NoFileExists(t, path)
}

func TestAfterAKillOnlyTheSocketFileIsLeftAndOneOfTwoStartersGetsIt(t *testing.T) {
	dir := sharedFolder(t)
	addr := "unix:" + dir + "/s"
	client := startContainer(t).open("")
	owner, rival := startContainer(t).open(""), startContainer(t).open(`"Name": "0"`)
	owner.do("listen", addr)
	names := map[*agent]string{rival: "0"}
	for round := 1; round <= 5; round++ {
		owner.kill()
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, left, 1)
		require.Equal(t, os.ModeSocket, left[0].Type())

		owner = startContainer(t).open(fmt.Sprintf(`"Name": "%d"`, round))
		names[owner] = fmt.Sprint(round)
		owner.tell(order{Verb: "listen", Args: []string{addr}})
		rival.tell(order{Verb: "listen", Args: []string{addr}})
		won, lost := owner.hear(), rival.hear()
		if won.Err != "" {
			owner, rival, won, lost = rival, owner, lost, won
		}
		require.Empty(t, won.Err)
		require.Contains(t, lost.Err, "a running process has the socket")
		require.Equal(t, names[owner]+" over shm", client.do("dial", addr))
	}
}

func TestTheSocketOfAPausedOrStoppedListenerIsNotStolen(t *testing.T) {
	addr := "unix:" + sharedFolder(t) + "/s"
	owner, rival := startContainer(t).open(`"Name": "owner"`), startContainer(t).open("")
	owner.do("listen", addr)
	owner.do("pause")
	assert.Contains(t, rival.fail("listen", addr), "address already in use")
	owner.do("resume")

	func() {
		require.NoError(t, owner.cmd.Process.Signal(unix.SIGSTOP))
		defer func() { require.NoError(t, owner.cmd.Process.Signal(unix.SIGCONT)) }()
		require.NoError(t, unix.Waitid(unix.P_PID, owner.pid(), new(unix.Siginfo), unix.WSTOPPED, nil))
		assert.Contains(t, rival.fail("listen", addr), "address already in use")
	}()
	assert.Equal(t, "owner over shm", rival.do("dial", addr))
	assert.Empty(t, owner.do("warnings"))
}
