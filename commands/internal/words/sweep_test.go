package words

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestShortenKeepsWhatDiffers(t *testing.T) {
	const (
		train = "python train.py --config a/very/long/common/path.yaml"
		grid  = "python train.py --epochs 3 --out /scratch/runs/lr%[1]s_seed%[2]d --lr %[1]s --seed %[2]d"
	)
	pair := []string{train + " --lr 1e-3", train + " --lr 3e-4"}
	for _, c := range []struct {
		commands []string
		width    int
		want     string
	}{
		{pair, 80, pair[0]},
		{pair, 40, "python train.py … --lr 1e-3"},
		{pair, 20, "train.py … --lr 1e-3"},
		{pair, 12, "… --lr 1e-3"},
		{pair, 6, "…1e-3"},
		{append(pair, "python train.py", "python eval.py --lr 1e-3"), 40, "python train.py … --lr 1e-3"},
		{[]string{pair[0], pair[0], "python eval.py"}, 40, pair[0]},
		{[]string{train, "python train.py --config a/very/long/common/other.yaml"}, 30, "train.py …path.yaml"},
		{[]string{"python -m lab.fit model=resnet data=imagenet lr=0.1", "python -m lab.fit model=resnet data=imagenet lr=0.2"}, 40, "python -m lab.fit model=resnet … lr=0.1"},
		{[]string{train + " --shift -1 --fp16", train + " --shift -2 --fp16"}, 40, "python train.py … --shift -1 …"},
		{
			[]string{fmt.Sprintf(grid, "0.1", 1), fmt.Sprintf(grid, "0.1", 2), fmt.Sprintf(grid, "0.2", 1), fmt.Sprintf(grid, "0.2", 2)},
			40, "python train.py … --lr 0.1 --seed 1",
		},
		{[]string{`"C:\my tools\a.exe" -v 1`, `"C:\my tools\a.exe" -v 2`, `"" x`, ""}, 10, "a.exe -v 1"},
	} {
		if got := NewSweep(c.commands, "…").Shorten(c.commands[0], c.width); got != c.want {
			t.Errorf("%q in %d: got %q, want %q", c.commands, c.width, got, c.want)
		}
	}
}

func TestTheTrialsOfAnyGridDiffer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		options := []string{"--config /data/shared/configs/base.yaml", "--batch-size 32", "--lr 0.0", "seed=", "--amp", "--data /mnt/sets/fold_"}
		random.Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
		var commands []string
		for range 2 + random.IntN(8) {
			line := "python train.py " + strings.Join(options, " ")
			for _, varied := range []string{"--lr 0.0", "seed=", "fold_"} {
				line = strings.Replace(line, varied, fmt.Sprint(varied, random.IntN(3)), 1)
			}
			commands = append(commands, line)
		}
		sweep, width := NewSweep(commands, "…"), 20+random.IntN(70)
		shown := map[string]string{}
		for _, line := range commands {
			short := fmt.Sprintf("%.*s", width, sweep.Shorten(line, width))
			if shown[short] != "" && shown[short] != line {
				t.Fatalf("in %d columns %q stands for %q and %q", width, short, line, shown[short])
			}
			shown[short] = line
		}
	}
}
