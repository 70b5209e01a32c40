package smi

import (
	"maps"
	"testing"
	"testing/fstest"
)

// The files are synthetic, in the layout of the open kernel modules.
func TestMinorsFromTheKernel(t *testing.T) {
	information := func(uuid, minor string) *fstest.MapFile {
		text := "Model: \t\t NVIDIA H100\nGPU UUID: \t " + uuid + "\nBus Type: \t PCIe\nDevice Minor: \t " + minor + "\n"
		return &fstest.MapFile{Data: []byte(text)}
	}
	folder := fstest.MapFS{
		"0000:10:00.0/information": information("GPU-a", "6"),
		"0000:11:00.0/information": information("GPU-????????", "1"),
		"0000:12:00.0/information": information("GPU-c", "0"),
	}
	cards := []Card{{Index: 0, UUID: "GPU-a"}, {Index: 1, UUID: "GPU-b"}, {Index: 2, UUID: "GPU-c"}}
	if got, want := kernelMinors(folder, cards), map[int]int{0: 6, 2: 0}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestUUIDOfALostCard(t *testing.T) {
	folder := fstest.MapFS{
		"0000:ba:00.0/information": {Data: []byte("Model: \t\t Unknown\nGPU UUID: \t GPU-a\n")},
		"0000:11:00.0/information": {Data: []byte("Model: \t\t Unknown\nGPU UUID: \t GPU-????????\n")},
	}
	for busID, want := range map[string]string{"0000:BA:00.0": "GPU-a", "0000:11:00.0": "", "0000:12:00.0": "", "": ""} {
		if got := kernelUUID(folder, busID); got != want {
			t.Errorf("%s has %q, want %q", busID, got, want)
		}
	}
}
