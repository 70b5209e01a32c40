package commands

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
)

var update = flag.Bool("update", false, "rewrite the output that transcripts compare with")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"gpu":        func() { os.Exit(NewApp().Run(os.Args[1:])) },
		"nvidia-smi": func() { os.Exit(demo.New().NvidiaSMI(context.Background(), os.Args[1:], os.Stdout)) },
	})
}

func TestTranscripts(t *testing.T) {
	testdata, err := filepath.Abs(filepath.Join("..", "testdata"))
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:           filepath.Join(testdata, "transcripts"),
		UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("TESTDATA", testdata)
			env.Setenv("GPU_CLAIM_DIR", filepath.Join(env.WorkDir, ".claims"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is exec with the exit status that is expected: exits 2 gpu users -i 9
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}
