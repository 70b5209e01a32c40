package commands

import (
	"context"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/usage"
)

// logInterval is the pace of --log under --watch unless another is given: that of a crontab line.
const logInterval = time.Minute

func (o *usersOptions) checkLog() error {
	switch {
	case !o.given("log"):
		return nil
	case o.log == "":
		return wrongCall("--log needs a file name").try("is a shell variable unset?")
	case o.log == "-":
		return wrongCall("--log needs a file name, since it appends under a lock").try("`gpu users --idle -p --format csv` prints a sample")
	case len(o.users) > 0:
		return wrongCall("--user does not go with --log, since the others' cards would be logged as free")
	case o.format != formatTable:
		return wrongCall("--log prints nothing, and always writes CSV").try("`gpu usage --format " + o.format + "` reports on the log")
	}
	return nil
}

// runLog appends a sample, and under --watch goes on doing so. Only a failure of the first sample
// ends it, since that is when someone is there to see the error.
func (o *usersOptions) runLog(ctx context.Context) error {
	if !o.watch {
		return o.appendSample(ctx)
	}
	if !o.given("interval") {
		o.interval = logInterval
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- o.keepLog(ctx) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return awaitFeed(ended) // a sample that is held up by a lock or a dead disk is left behind
	}
}

func (o *usersOptions) keepLog(ctx context.Context) error {
	for first := true; ; first = false {
		started := time.Now()
		err := o.appendSample(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && first:
			return err
		case err != nil:
			o.warn("a sample was lost: " + err.Error())
		}
		if !pause.For(ctx, o.interval-time.Since(started)) {
			return nil
		}
	}
}

func (o *usersOptions) appendSample(ctx context.Context) error {
	observation, err := activity.Observe(ctx, o.client, o.host, chooser(o.gpus), o.duration)
	if err != nil {
		return err
	}
	return usage.Append(o.log, usage.Sample(o.hostname(), observation))
}
