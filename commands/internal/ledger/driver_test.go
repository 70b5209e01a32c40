package ledger

import (
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func TestWhichDriversTranslatePIDs(t *testing.T) {
	for driver, want := range map[string]bool{
		"525.147.05": false, "535.104.05": false, "535.113.01": true, "550.54.14": true, "610.47": true, "": false, "Deprecated": false,
	} {
		if got := translatesPIDs(smi.Card{Driver: driver}); got != want {
			t.Errorf("%q: got %v", driver, got)
		}
	}
}
