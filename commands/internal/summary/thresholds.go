package summary

import "github.com/gpu-toolbox/gpu/commands/internal/hang"

// What it takes to say anything about a run.
const (
	leastSamples = 5 // fewer are a few snapshots
	// With more seconds than this between samples, whole jobs can come and go unseen.
	sparseInterval = 20 * 60
	emptyCard      = hang.EmptyCard // MiB
	// A display server holds fewer MiB than this, and allocators move by less on their own.
	noticeableMemory = 256
	// A gate cannot vouch for a card that was unobserved for more than this share of its run.
	mostUnobserved = 0.25
)

// Where work begins and ends.
const (
	noiseUtilization = 5    // %; a monitor or a desktop causes less
	leastUtilization = 0.5  // %; less rounds to nothing
	activeShare      = 0.33 // of the card's usual level; loading weights stays below it
	vacantShare      = 0.2  // of the memory held while working; below it, the job has left
	briefSeconds     = 60   // a burst during start-up is no longer than this
	lightWorkSeconds = 300  // light activity before the work that lasts longer is no warm-up
	loadingSeconds   = 30   // after taking memory, a card that does nothing may still be about to work
	loadingStep      = 1.25 // memory that grows by more during slight activity shows that to be loading
	memoryStep       = 1.05 // memory that grows by more from one burst to the next is still being filled
)

// Which logs are one run, and which cards one job.
const (
	launchSeconds = 60   // the ranks of a job begin within this time,
	launchShare   = 0.1  // or within this share of their length
	sameMemory    = 1.25 // the cards of one job hold about as much, to this factor
)

// When a finding is raised. The limits are set so that a healthy run gets none.
const (
	nearFull      = 0.95 // of the card's memory: one larger allocation from failing
	startUpExcess = 1.10 // times the peak during the work
	leakShare     = 0.01 // of the card's memory
	leakSeconds   = 30   // of steady growth; less is a warm-up

	neighbourMemory = 2048 // MiB; a desktop holds less

	lowUtilization = 75 // %: the card waits a quarter of its working time
	stragglerGap   = 10 // points below the median of the job's other cards
	stragglerNoise = 3  // times the standard error of its mean: a few uneven samples differ by chance
	leastStalls    = 3
	stalledShare   = 0.05 // of the work; checkpoints alone cost less
	stallsExplain  = 0.25 // of the waiting; otherwise they are just the dips of a low, uneven level
	longPauseShare = 0.25 // of the work, in one stall
	stallInterval  = 120  // seconds; samples further apart do not show stalls

	slowStartUpSeconds = 1800 // loading and compiling the largest models takes less
	slowStartUpShare   = 0.25 // of the run

	idleTailSeconds = 60
	idleTailShare   = 0.10 // of the run
	idleInHeadline  = 0.25 // of the run
	idleTailAlways  = 1800 // seconds, however long the run

	tinyShare    = 0.15 // of the card's memory: the smallest MIG instance or two would do
	smallShare   = 0.25 // likewise, with utilisation under lightUse
	lightUse     = 50   // %
	adviceLength = 60   // seconds of work before a smaller card is suggested

	throttledShare = 0.10 // of the samples
	faultSamples   = 3    // the hardware's slowdown signal blinks when the clock changes
	hotCelsius     = 87   // most cards begin to slow down between 83 and 90 °C
)

// SignificantImbalance is where the gap between the busiest and the least busy card starts to matter.
const SignificantImbalance = 5 // points
