package smi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

const infoROMWarning = "WARNING: infoROM is corrupted at gpu 0000:10:00.0"

func TestAnswerFollowedByAWarning(t *testing.T) {
	t.Parallel()
	rig := rigtest.New(t, rigtest.Latest, "gpu minor=3\ngpu handle=!lost\nproc ghost=1 pid=9 mem=5 name=job")
	client := &smi.Client{Path: rigtest.Script(t, "nvidia-smi", rig.Path+` "$@"; echo "`+infoROMWarning+`"; exit 14`)}
	s, err := client.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	wantProcesses(t, s, smi.Process{PID: 9, Type: "C", Name: "job", Memory: size(5)})
	if len(s.Cards) != 2 || s.Cards[1].Fault == "" {
		t.Errorf("cards: %+v", s.Cards)
	}
	if minors, err := client.Minors(t.Context(), s.Cards); err != nil || minors[0] != 3 {
		t.Errorf("minors: %v, %v", minors, err)
	}
	want := []string{"nvidia-smi says: infoROM is corrupted at gpu 0000:10:00.0"}
	if got := client.TakeWarnings(); !slices.Equal(got, want) {
		t.Errorf("warnings: %q, want %q", got, want)
	}
	if again := client.TakeWarnings(); again != nil {
		t.Errorf("warnings were given twice: %q", again)
	}
}

func TestAWarningDoesNotExcuseAFailure(t *testing.T) {
	const table = "index, name\n0, Card\n"
	for name, client := range map[string]*smi.Client{
		"no answer":         answering(infoROMWarning+"\n", 14),
		"no warning":        answering(table, 14),
		"ended by a signal": answering(table+infoROMWarning+"\n", -1),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := client.Cards(t.Context())
			wantKind(t, err, smi.Failed)
		})
	}
}

func TestDriverVersionIsOptional(t *testing.T) {
	t.Parallel()
	const refuse = `*%s*) echo 'Field "%[1]s" is not a valid field to query.'; exit 2;;`
	for newField, want := range map[string]string{
		`*kmd_version*) printf 'index, kmd_version, name\n0, 620.10, Card\n';;`: "620.10",
		fmt.Sprintf(refuse, "kmd_version"):                                      "",
	} {
		script := `case "$1" in ` + fmt.Sprintf(refuse, "driver_version") + newField + ` *) printf 'index, name\n0, Card\n';; esac`
		client := &smi.Client{Path: rigtest.Script(t, "nvidia-smi", script)}
		cards, err := client.Cards(t.Context())
		if err != nil || len(cards) != 1 || cards[0].Driver != want {
			t.Errorf("got %+v, %v; want driver %q", cards, err, want)
		}
	}
}

func TestCardThatNeedsAReset(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		cards := snapshotOf(t, version, "gpu used=1 util=!16 temp=!16\ngpu temp=!unsupported").Cards
		if !cards[0].NeedsReset || cards[0].MemoryUsed != size(1) || cards[1].NeedsReset {
			t.Errorf("got %+v", cards)
		}
	})
}
