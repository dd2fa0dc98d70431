package docs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// fixedAddress may be taken on this machine. A program gets a socket of its own in
// its place, from a variable, so that its executable can be cached.
const (
	fixedAddress = `"127.0.0.1:7000"`
	ownAddress   = "\nvar docsAddress = docsOS.Getenv(\"DOCS_ADDRESS\")\n"
)

func checkProgram(ctx context.Context, b block, dir string) error {
	want, ok := b.marker("prints")
	if !ok {
		return errors.New(`say what the program prints, with a marker "prints: LINE" for each line`)
	}
	source := strings.ReplaceAll(b.text, fixedAddress, "docsAddress") + ownAddress
	source = b.at(0) + packageClause.ReplaceAllString(source, `$0; import docsOS "os"`)
	file, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "program")
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		return err
	}
	const virtual = "test/docs/testdata/main.go"
	if err := build(virtual, program, map[string]string{virtual: file}); err != nil {
		return err
	}

	// A socket's path is too short for one within dir.
	sockets, err := os.MkdirTemp(bin, "")
	if err != nil {
		return err
	}
	socket := filepath.Join(sockets, "s")
	address := "DOCS_ADDRESS=unix:" + socket
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	args, isClient := b.marker("client")
	if isClient {
		server := command(ctx, dir, program)
		log, err := os.Create(filepath.Join(dir, "log"))
		if err != nil {
			return err
		}
		defer log.Close()
		server.Env, server.Stdout, server.Stderr = append(server.Env, address), log, log
		if err := server.Start(); err != nil {
			return err
		}
		ended := make(chan error, 1)
		go func() { ended <- server.Wait(); close(ended) }()
		defer func() { cancel(); <-ended }()
		line, _ := b.marker("ready")
		for !strings.Contains(string(must(os.ReadFile(log.Name()))), line) || !listens(socket) {
			select {
			case err := <-ended: // at the latest with ctx
				return errors.Join(fmt.Errorf("the server ended before it was ready:\n%s", must(os.ReadFile(log.Name()))), err)
			case <-time.After(5 * time.Millisecond):
			}
		}
	}
	cmd := command(ctx, dir, program, strings.Fields(args)...)
	cmd.Env = append(cmd.Env, address)
	got, err := stdout(cmd)
	if err == nil && !samePrint(got, want) {
		return fmt.Errorf("the program prints %q, want %q", got, want+"\n")
	}
	return err
}

func listens(socket string) bool {
	conn, err := net.Dial("unix", socket)
	return err == nil && conn.Close() == nil
}

// samePrint lets tcp stand for shm on a system that has no shared memory.
func samePrint(got, want string) bool {
	if runtime.GOOS != "linux" {
		want = strings.ReplaceAll(want, "shm", "tcp")
	}
	return got == want+"\n"
}
