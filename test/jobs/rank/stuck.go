package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/job"
)

// watcher prints what ps says of its parent's job once that is a deadlock, and then signals.
const watcher = `for try in $(seq 100); do
	seen=$(spindle ps $PPID)
	case $seen in *DEADLOCK*) break; esac
	sleep 0.1
done
echo "$seen"
kill -USR2 $PPID`

// watched runs wait until ps has named a deadlock.
func watched(ctx context.Context, wait func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGUSR2)
	defer stop()
	cmd := exec.Command("sh", "-c", watcher)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := wait(ctx); ctx.Err() == nil {
		return errors.Join(errors.New("the wait has ended by itself"), err, cmd.Process.Kill())
	}
	return cmd.Wait()
}

// ring has each rank wait for the next, until rank 0 gives up.
func ring(ctx context.Context, j *job.Job) error {
	g := j.World()
	recv := func(ctx context.Context) error {
		_, err := g.Recv(ctx, (g.Rank()+1)%g.Size(), spindle.AnyTag, nil)
		return err
	}
	if g.Rank() == 0 {
		return errors.Join(watched(ctx, recv), g.Send(ctx, g.Size()-1, 0, nil), recv(ctx))
	}
	return errors.Join(recv(ctx), g.Send(ctx, g.Rank()-1, 0, nil))
}

// orphan has rank 0 wait for rank 1, which exits. It does so outside the group, where
// the loss would end the wait.
func orphan(ctx context.Context, j *job.Job) error {
	if j.World().Rank() != 0 {
		return nil
	}
	member, _ := j.World().Member(1)
	conn, err := j.Node().Declare(member.Name, "")
	if err != nil {
		return err
	}
	return watched(ctx, func(ctx context.Context) error {
		_, err := conn.Recv(ctx, spindle.AnyTag, nil)
		return err
	})
}
