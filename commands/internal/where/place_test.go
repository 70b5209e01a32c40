package where

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
)

// stackOf reads frames such as "~data.py:88:load", innermost first. A ~ stands for the user's folder,
// an @ for the standard library and a + for the installed packages.
func stackOf(text string) (stack pystack.Stack) {
	folders := strings.NewReplacer("~", "/home/ann/", "@", "/env/lib/python3.12/", "+", "/env/lib/python3.12/site-packages/", "␣", " ")
	for frame := range strings.FieldsSeq(text) {
		parts := strings.Split(frame, ":")
		line, _ := strconv.Atoi(parts[1])
		stack = append(stack, pystack.Frame{File: folders.Replace(parts[0]), Line: line, Function: parts[2]})
	}
	return stack
}

const (
	allReduce = "+torch/distributed/distributed_c10d.py:2942:all_reduce +torch/distributed/c10d_logger.py:81:wrapper "
	nextBatch = "@selectors.py:415:select +torch/utils/data/dataloader.py:1285:_try_get_data +torch/utils/data/dataloader.py:734:__next__ "
	forked    = " +torch/utils/data/_utils/worker.py:315:_worker_loop @multiprocessing/process.py:314:_bootstrap " +
		"@multiprocessing/popen_fork.py:71:_launch ~train.py:30:<module>"
)

func TestPlaces(t *testing.T) {
	for _, c := range []struct{ stack, want string }{
		{allReduce + "~train.py:142:step ~train.py:170:<module>", "train.py:142 in step, in all_reduce"},
		{allReduce + "+accelerate/accelerator.py:9:reduce +transformers/trainer.py:9:train ~a.py:3:main", "a.py:3 in main, in all_reduce"},
		{"@socket.py:720:readinto ~data.py:88:fetch_shard", "data.py:88 in fetch_shard, in socket.readinto"},
		{nextBatch + "+tqdm/std.py:1181:__iter__ ~a.py:3:main", "a.py:3 in main, in DataLoader"},
		{"+torch/cuda/__init__.py:9:synchronize ~a.py:3:main", "a.py:3 in main, in torch.cuda.synchronize"},
		{"+torch/autograd/graph.py:9:_engine_run_backward +torch/_tensor.py:9:backward ~a.py:3:main", "a.py:3 in main, in torch.backward"},
		{"+torch/optim/adam.py:9:step +torch/optim/optimizer.py:9:_use_grad +torch/optim/optimizer.py:9:wrapper ~a.py:3:main", "a.py:3 in main, in torch.optim.adam.step"},
		{"+torch/_ops.py:9:load_library <frozen␣importlib._bootstrap>:9:_find_and_load ~a.py:1:<module>", "a.py:1 in <module>, in import"},
		{"<frozen␣os>:9:makedirs ~a.py:3:main", "a.py:3 in main, in os.makedirs"},
		{"/usr/lib/python3/dist-packages/yaml/__init__.py:9:load ~a.py:3:main", "a.py:3 in main, in yaml.load"},
		{"/tmp/torchinductor_ann/x/cx.py:9:call ~a.py:3:main", "a.py:3 in main, in call"},
		{"~lib/python3-tools/io.py:5:read ~a.py:3:main", "io.py:5 in read"},
		{"~torch/distributed/mine.py:5:all_reduce ~a.py:3:main", "mine.py:5 in all_reduce"},
		{"<ipython-input-3-ab12>:2:<module> +IPython/core/interactiveshell.py:9:run_code", "<ipython-input-3-ab12>:2 in <module>"},
		{"~data.py:41:augment" + forked, "data.py:41 in augment"},
		{"@selectors.py:415:select" + forked, "selectors.py:415 in select"},
		{"+vllm/engine.py:7:run +vllm/__main__.py:9:<module> <frozen␣runpy>:88:_run_code", "engine.py:7 in run"},
		{"+vllm/engine.py:7:run /env/bin/vllm:8:<module>", "engine.py:7 in run"},
		{allReduce + "+vllm/engine.py:7:run", "distributed_c10d.py:2942 in all_reduce"},
		{"@a\x1b.py:1:b\x07 ~c\x1b[2J.py:2:d\u202e", "c?[2J.py:2 in d?, in a?.b?"},
	} {
		stack := stackOf(c.stack)
		place := PlaceOf(stack)
		if place.String() != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.stack, place, c.want)
		}
		if end := slices.IndexFunc(stack, Enough); end >= 0 && PlaceOf(stack[:end+1]) != place {
			t.Errorf("%s: read as far as is enough, it is at %s", c.stack, PlaceOf(stack[:end+1]))
		}
	}
}

func TestWhichThreadStandsForAProcess(t *testing.T) {
	const ray, own, joins = "+ray/worker.py:9:main_loop", "~a.py:3:train", "@threading.py:9:join ~a.py:9:main"
	for want, stacks := range map[int][]string{0: {own, waits}, 1: {joins, own, own}, 2: {ray, ray, own}, 3: {joins, own, ray, waits}} {
		var threads []pystack.Thread
		for _, stack := range stacks {
			threads = append(threads, pystack.Thread{Stack: stackOf(stack)})
		}
		if got := Leading(threads); got != want {
			t.Errorf("%q: got %d, want %d", stacks, got, want)
		}
	}
}

func TestOnlyWhatIsThereAtEveryLookIsStill(t *testing.T) {
	a, b := stackOf("~a.py:3:main"), stackOf("~a.py:4:main")
	for _, c := range []struct {
		looks []pystack.Stack
		want  Sighting
	}{
		{[]pystack.Stack{a, a, a}, Sighting{Stack: a, Still: true}},
		{[]pystack.Stack{a, b, b}, Sighting{Stack: b}},
		{[]pystack.Stack{a, nil, a}, Sighting{Stack: a}},
		{[]pystack.Stack{a}, Sighting{Stack: a}},
		{[]pystack.Stack{nil, nil}, Sighting{}},
	} {
		if got := Settle(c.looks); !slices.Equal(got.Stack, c.want.Stack) || got.Still != c.want.Still {
			t.Errorf("%v gave %v", c.looks, got)
		}
	}
}

func TestWhichWaitsMayWakeOnATimer(t *testing.T) {
	for stack, want := range map[string]bool{
		waits: true, "@selectors.py:9:select @multiprocessing/queues.py:9:get " + nextBatch + item: true, "@threading.py:9:wait " + item: true,
		fetches: false, item: false, "@ssl.py:9:read @concurrent/futures/thread.py:9:_worker @threading.py:9:_bootstrap": false,
	} {
		if Polls(stackOf(stack)) != want {
			t.Errorf("%s: want %v", stack, want)
		}
	}
}
