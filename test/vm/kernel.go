package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// modules are those that the guest loads. Soft-RoCE asks for crc32 by name at
// run time, so no list of dependencies has it.
var modules = []string{"virtio_pci", "9pnet_virtio", "9p", "crc32_generic", "dummy", "rdma_rxe", "rdma_ucm"}

// kernel returns a folder with the file vmlinuz and the folder modules, whose
// files load in the order of their names. The caller holds the cache's lock.
func kernel(ctx context.Context, cache string) (string, error) {
	const advice = "the package lists name no linux-image-amd64: run apt-get update"
	depends, err := output(ctx, "", "apt-cache", "depends", "linux-image-amd64")
	if err != nil {
		return "", fmt.Errorf("%s: %w", advice, err)
	}
	found := regexp.MustCompile(`linux-image-(\d\S+)`).FindStringSubmatch(depends)
	if found == nil {
		return "", errors.New(advice)
	}
	pkg, release := found[0], found[1]
	dir := filepath.Join(cache, fmt.Sprintf("%s-%08x", pkg, crc32.ChecksumIEEE([]byte(strings.Join(modules, " ")))))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}

	fmt.Fprintf(os.Stderr, "vm: fetching %s into %s\n", pkg, cache)
	scratch := filepath.Join(cache, "unpacking")
	if err := os.RemoveAll(scratch); err != nil {
		return "", err
	}
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }() // or the next fetch does
	if _, err := output(ctx, scratch, "apt-get", "download", pkg); err != nil {
		return "", fmt.Errorf("%w\nif that version is gone, run apt-get update", err)
	}
	if _, err := output(ctx, scratch, "sh", "-c", "dpkg-deb -x ./*.deb . && { [ -d lib ] || ln -s usr/lib lib; }"); err != nil {
		return "", err
	}
	if _, err := output(ctx, scratch, busybox, "depmod", "-b", ".", release); err != nil {
		return "", err
	}
	kept := filepath.Join(scratch, "kept")
	if err := keepModules(filepath.Join(kept, "modules"), filepath.Join(scratch, "lib/modules", release)); err != nil {
		return "", fmt.Errorf("%s: %w", pkg, err)
	}
	if err := copyFile(filepath.Join(kept, "vmlinuz"), filepath.Join(scratch, "boot/vmlinuz-"+release)); err != nil {
		return "", err
	}
	return dir, os.Rename(kept, dir)
}

func keepModules(to, from string) error {
	dependencies, err := os.ReadFile(filepath.Join(from, "modules.dep"))
	if err != nil {
		return err
	}
	for i, file := range loadOrder(string(dependencies), modules) {
		if err := copyFile(filepath.Join(to, fmt.Sprintf("%02d-%s", i, filepath.Base(file))), filepath.Join(from, file)); err != nil {
			return err
		}
	}
	return nil
}

// loadOrder lists the files of the wanted modules, each after those it needs,
// from the text of modules.dep. One that is not there is taken to be built in.
func loadOrder(dependencies string, wanted []string) []string {
	files, needs := map[string]string{}, map[string][]string{}
	for line := range strings.Lines(dependencies) {
		file, rest, _ := strings.Cut(line, ":")
		name, _, _ := strings.Cut(filepath.Base(file), ".")
		files[strings.ReplaceAll(name, "-", "_")], needs[file] = file, strings.Fields(rest)
	}
	var order []string
	var visit func(file string)
	visit = func(file string) {
		if file == "" || slices.Contains(order, file) {
			return
		}
		for _, needed := range needs[file] {
			visit(needed)
		}
		order = append(order, file)
	}
	for _, name := range wanted {
		visit(files[name])
	}
	return order
}
