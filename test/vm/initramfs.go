package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
)

//go:embed init.sh
var initScript []byte

// asNobody runs a command as an ordinary user.
const asNobody = "/usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups"

// initramfs packs the guest's first file system. It also returns the words that
// the guest prints before the job's exit status, which no job prints by chance.
func (j *job) initramfs(ctx context.Context, kernel string) (archive, verdict string, err error) {
	verdict = "verdict " + rand.Text() + ": "
	as := ""
	if j.user {
		as = asNobody
	}
	settings := fmt.Appendf(nil, "stage=%s checkout=%s extra=%s as=%s verdict=%s\n", quote(j.stage), quote(j.checkout), quote(j.share), quote(as), quote(verdict))
	root := filepath.Join(j.stage, "root")
	for name, data := range map[string][]byte{"init": initScript, "settings": settings} {
		if err := writeFile(filepath.Join(root, name), data); err != nil {
			return "", "", err
		}
	}
	for to, from := range map[string]string{"tools/busybox": busybox, "etc/ld.so.cache": "/etc/ld.so.cache"} {
		if err := copyFile(filepath.Join(root, to), from); err != nil {
			return "", "", err
		}
	}
	if err := os.CopyFS(filepath.Join(root, "modules"), os.DirFS(filepath.Join(kernel, "modules"))); err != nil {
		return "", "", err
	}
	_, err = output(ctx, root, "sh", "-c", "find . | "+busybox+" cpio -o -H newc >../initramfs")
	return filepath.Join(j.stage, "initramfs"), verdict, err
}
