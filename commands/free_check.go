package commands

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/claim"
	"github.com/gpu-toolbox/gpu/commands/internal/reclaim"
)

// checkCall refuses a wrong call of `gpu free` before anything is read or signalled. It also
// gathers the cards, which can be named in three places.
func (o *freeOptions) checkCall(cmd *cobra.Command, args []string) (err error) {
	if o.memory, err = parseMemory(cmd); err != nil {
		return err
	}
	given := cmd.Flags().Changed
	for _, name := range []string{"user", "all-users", "pid", "job", "after-job", "orphans", "grace", "settle", "restart-watch", "dry-run"} {
		if given(name) && !given("kill") {
			return wrongCall("--%s goes with --kill", name).try("add --kill, with --dry-run to see the plan first")
		}
	}
	switch {
	case min(o.timing.Grace, o.timing.Settle, o.timing.Restart) < 0:
		return wrongCall("--grace, --settle and --restart-watch cannot be negative")
	case given("pick") && o.pick <= 0:
		return wrongCall("--pick takes a number of cards, not %d", o.pick)
	case given("memory") && !given("pick"):
		return wrongCall("--memory goes with --pick")
	case slices.ContainsFunc(o.scope.PIDs, func(pid int) bool { return pid <= 0 }):
		return wrongCall("--pid takes process ids, which are above zero")
	}

	o.gpus = append(o.gpus, args...)
	for _, list := range o.kill {
		if list != everyCard {
			o.gpus = append(o.gpus, list)
		}
	}
	switch {
	case given("wait"):
		return o.checkWait(args)
	case given("job") && !reclaim.IsArrayTask(o.scope.Job):
		return checkJobID("job", o.scope.Job)
	case given("after-job"):
		return o.checkAfterJob()
	}
	return nil
}

func (o *freeOptions) checkWait(args []string) (err error) {
	for _, arg := range args {
		limit, err := time.ParseDuration(arg)
		if err == nil && limit > 0 {
			return wrongCall("there is no GPU %s", arg).try("a time limit needs an equals sign: --wait=" + arg)
		}
	}
	if o.wait == noLimit {
		o.waitLimit = claim.Forever
		return nil
	}
	o.waitLimit, err = time.ParseDuration(o.wait)
	if err != nil || o.waitLimit <= 0 {
		return wrongCall("--wait=%s is not a time limit", o.wait).try("write it as in `gpu free --wait=10m 0`")
	}
	return nil
}

// checkAfterJob insists on a user and on cards, since an unset variable must not widen an epilog's reach.
func (o *freeOptions) checkAfterJob() error {
	const usage = "write `gpu free --kill --user UID --after-job JOBID CARDS`"
	switch {
	case len(o.users) == 0:
		return wrongCall("--after-job needs --user, the job's owner").try(usage)
	case len(o.gpus) == 0:
		return wrongCall("--after-job needs the job's cards").try(usage)
	}
	return checkJobID("after-job", o.scope.AfterJob)
}

const whichJobID = "use the job's own $SLURM_JOB_ID, which for an array task `squeue -h -o %A -j ID` prints"

func checkJobID(flag, id string) error {
	unpadded := strings.TrimLeft(id, "0")
	switch {
	case id == "":
		return wrongCall("--%s is empty", flag).try("is a shell variable unset?")
	case reclaim.IsJobID(id):
		return nil
	case reclaim.IsJobID(unpadded):
		return wrongCall("no Slurm job id begins with a zero, as %s does", id).try("write --" + flag + " " + unpadded)
	}
	return wrongCall("--%s takes a Slurm job id or SLUID, not %q", flag, id).try(whichJobID)
}
