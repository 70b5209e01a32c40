package ranks

import (
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
)

func TestTheCauseIsEachRanksLastError(t *testing.T) {
	const (
		cuda     = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
		nccl     = "[rank0]:[E302 10:00:00.0 ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)\n"
		gloo     = "[rank0]: RuntimeError: [/gloo/transport/tcp/unbound_buffer.cc:78] Timed out waiting 20000ms for recv operation to complete\n"
		lostPeer = "[rank0]: RuntimeError: [/gloo/transport/tcp/pair.cc:547] Connection closed by peer\n"
		launcher = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n"
		slurm    = "slurmstepd: error: *** STEP 7.0 ON node1 CANCELLED AT 2026-03-02T10:00:00 DUE TO TIME LIMIT ***\n"
	)
	for text, want := range map[string]phases.Cause{
		"epoch 1:  50%\r" + cuda:                    phases.GPUOutOfMemory,
		"[rank1]: " + cuda + lostPeer + launcher:    phases.GPUOutOfMemory,
		"[rank1]: " + cuda + nccl:                   phases.GPUOutOfMemory,
		"[rank1]: " + cuda + "[rank0]: KeyError: 3": phases.GPUOutOfMemory,
		"RuntimeError: CUDA error: out of memory":   phases.GPUOutOfMemory,
		nccl + launcher:                             phases.CollectiveTimeout,
		gloo + launcher:                             phases.CollectiveTimeout,
		cuda + slurm + "KeyError: 3\n":              phases.TimeLimit,

		cuda + "trying a smaller batch\nValueError: no batch is left\n":              "",
		"slurmstepd: error: *** JOB 7 ON node1 CANCELLED AT 2026-03-02T10:00:00 ***": "",
		"TimeoutError: Timed out waiting for the server\n":                           "",
		"MemoryError: out of memory\n":                                               "",
	} {
		if got := causeIn(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
