#!/tools/busybox sh
# The guest's first process. /settings gives it stage, checkout, extra, as and verdict.
# If it ends, the kernel panics, qemu exits, and the host has seen no verdict.
set -e
/tools/busybox --install -s /tools
export PATH=/usr/sbin:/usr/bin:/tools HOME=/tmp
. /settings

mkdir -p /proc /sys /dev /usr /tmp /run /etc/libibverbs.d
chmod 755 /
chmod -R a+rX /etc /tools
chmod 1777 /tmp
for dir in bin sbin lib lib64; do ln -s usr/$dir /$dir; done
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm
mount -t tmpfs tmpfs /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
stty -onlcr
hostname guest
echo '127.0.0.1 localhost guest' >/etc/hosts
echo 'driver rxe' >/etc/libibverbs.d/rxe.driver
for module in /modules/*; do insmod "$module"; done

share() {
  mkdir -p "$2"
  mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 "$1" "$2"
}
ip link set lo up
# An address reserved for documentation. The interface leads nowhere.
ip link show dummy0 >/dev/null 2>&1 || ip link add dummy0 type dummy
ip address add 192.0.2.1/24 dev dummy0
ip link set dummy0 mtu 9000 up # room for the largest RDMA packet, 4 KiB
share usr /usr
share alternatives /etc/alternatives # some of its libraries are reached through these links
share checkout "$checkout"
share stage "$stage"
[ -z "$extra" ] || share extra "$extra"
rdma link add rxe0 type rxe netdev dummy0

ulimit -n 65536
status=0
$as /usr/bin/sh "$stage/job" </dev/null || status=$?
echo "$verdict$status"
sleep 60 # while the console drains; the host ends the guest
