package words

import "testing"

func TestCommandAndProgram(t *testing.T) {
	for _, c := range []struct{ line, command, program string }{
		{"/home/a/miniconda3/envs/llm/bin/python -u /home/a/src/train.py --lr 3e-5", "python train.py --lr 3e-5", "train.py"},
		{"python3.11 -W ignore -Xdev -OO train.py --token SECRET", "python3.11 train.py --token SECRET", "train.py"},
		{"/opt/bin/python -Xfrozen_modules=off -m ipykernel_launcher -f k.json", "python -m ipykernel_launcher -f k.json", "ipykernel_launcher"},
		{"python -umtrainer SECRET", "python -m trainer SECRET", "trainer"},
		{"/env/bin/python /env/bin/vllm serve llama", "vllm serve llama", "vllm"},
		{"/env/bin/python /env/bin/torchrun --nproc_per_node 8 src/train.py -v", "torchrun ... train.py -v", "torchrun"},
		{"python -m tool --config conf.py", "python -m tool --config conf.py", "tool"},
		{"python -c login('SECRET') x.py", "python -c login('SECRET') x.py", "python"},
		{"python -uc SECRET", "python -uc SECRET", "python"},
		{"python -cSECRET x.py", "python -cSECRET x.py", "python"},
		{"python - SECRET", "python - SECRET", "python"},
		{"python --key SECRET", "python --key SECRET", "python"},
		{"python -m", "python -m", "python"},
		{"/bin/sh -c SECRET", "sh -c SECRET", "sh"},
		{"bash /srv/run.sh SECRET", "bash run.sh SECRET", "run.sh"},
		{"./a.out SECRET.py", "a.out SECRET.py", "a.out"},
		{`"C:\Program Files\Python\python.exe" D:\work\train.py 1`, "python.exe train.py 1", "train.py"},
		{"ray::Worker.train()", "ray::Worker.train()", "ray"},
		{
			"/env/bin/python -c from multiprocessing.spawn import spawn_main; spawn_main(pipe_handle=7) --multiprocessing-fork",
			"python (multiprocessing worker)", "python",
		},
		{"/opt/julia/bin/julia --project=. -t 8 /home/j/sim.jl 3", "julia ... sim.jl 3", "julia"},
		{"java -Xmx4g -jar /srv/app.jar", "java ... app.jar", "java"},
		{"", "", ""},
	} {
		if got := Command(c.line); got != c.command {
			t.Errorf("Command(%q) = %q, want %q", c.line, got, c.command)
		}
		if got := Program(c.line, ""); got != c.program {
			t.Errorf("Program(%q) = %q, want %q", c.line, got, c.program)
		}
	}
}

func TestProgramOfKeepsWordsWhole(t *testing.T) {
	for want, argv := range map[string][]string{
		"train.py": {"/my env/python", "-W", "ignore SECRET", "my runs/train.py", "SECRET"},
		"login":    {"login", "SECRET.py"},
		"sh":       {"sh", "", "SECRET"},
		"eval.py":  {"/usr/bin/env", "-u", "SECRET", "X=a SECRET", "python3", "eval.py"},
		"env":      {"env", "-S", "X=1 login SECRET"},
		"lmp":      {"./lmp"},
	} {
		if got := ProgramOf(argv); got != want {
			t.Errorf("%q: got %s, want %s", argv, got, want)
		}
	}
}

func TestProgramLeavesOutTheRestOfATitle(t *testing.T) {
	for line, want := range map[string]string{
		"vllm serve m --api-key SECRET":                         "vllm",
		"/opt/ollama/runner --db=postgres://u:SECRET@h/db":      "runner",
		"ray::Worker(token=SECRET)":                             "ray",
		"worker[url=https://h/SECRET]":                          "worker",
		"run/SECRET":                                            "run",
		"python3: SECRET.py":                                    "python3",
		"venv/bin/python3 train.py SECRET":                      "train.py",
		"venv/bin/python3 -c SECRET":                            "python3",
		"trainer:SECRET":                                        "trainer",
		"/srv/app,key=SECRET":                                   "app",
		"python3 SECRET":                                        "python3",
		"python3 train.py?key=SECRET":                           "train.py",
		"python3 --check-hash-based-pycs never train.py SECRET": "train.py",
		"/home/a@lab/my env/python3 train.py SECRET":            "train.py",
		"/bin/tool --with /usr/bin/python3 SECRET.py":           "tool",
	} {
		if got := Program(line, "python3"); got != want {
			t.Errorf("%q: got %s, want %s", line, got, want)
		}
	}
}
