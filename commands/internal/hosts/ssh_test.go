package hosts

import "testing"

func TestCauseIn(t *testing.T) {
	const closed = "kex_exchange_identification: Connection closed by remote host\r\nConnection closed by UNKNOWN port 65535\r\n"
	for remarks, want := range map[string]string{
		"Welcome\nchannel 0: open failed: connect failed: Connection refused\r\nstdio forwarding failed\r\n" + closed: "channel 0: open failed: connect failed: Connection refused",
		"Welcome\n" + closed: "Connection closed by UNKNOWN port 65535",
		".bashrc: /x: Permission denied" + startMark + "\n":                             "",
		startMark + "\ngpu: nvidia-smi did not answer\nhint: wait\n":                    "nvidia-smi did not answer",
		startMark + "\ngpu: warning: old\nConnection to box closed by remote host.\r\n": "Connection to box closed by remote host.",
	} {
		if got, _ := causeIn(remarks); got != want {
			t.Errorf("in %q: got %q, want %q", remarks, got, want)
		}
	}
}
