package usage

import (
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// Report is the use of the logged cards over a period.
type Report struct {
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
	GPUCount int       `json:"gpu_count"`
	CardTime
	Users []User `json:"users"`
	Hosts []Host `json:"hosts"`
	GPUs  []GPU  `json:"gpus"`
	Days  []Day  `json:"days"`
	// Idle is who was idle at the end of the period. Current says that this is now.
	Idle    []IdleHolder `json:"idle"`
	Current bool         `json:"current"`

	// LoggedCards are all the cards that were met, also those that Options.Keep refused.
	LoggedCards []smi.Identity `json:"-"`
}

// User is one user's use of all the cards.
type User struct {
	Name string `json:"user"`
	Held
}

// Host is the time of one host's cards.
type Host struct {
	Name       string    `json:"host"`
	GPUCount   int       `json:"gpu_count"`
	LastSample time.Time `json:"last_sample"`
	CardTime
}

// GPU is the time of one card.
type GPU struct {
	Host  string `json:"host"`
	Index int    `json:"gpu"`
	UUID  string `json:"uuid"`
	CardTime
}

// Day is the time of all the cards on one day.
type Day struct {
	Date string `json:"day"`
	CardTime
}

// IdleHolder is a process that held a card without working in that card's last sample.
type IdleHolder struct {
	User    string              `json:"user"`
	Host    string              `json:"host"`
	GPU     int                 `json:"gpu"`
	PID     smi.Optional[int]   `json:"pid"`
	Program string              `json:"program"`
	Memory  smi.Optional[int64] `json:"gpu_memory_bytes"`
	Since   time.Time           `json:"since"`
	Idle    float64             `json:"idle_s"` // up to that sample
	// WorksOn names the other cards on which the same process was working.
	WorksOn []int `json:"works_on_gpus,omitempty"`
}
