package summary

// meter adds up a card's power readings into energy.
type meter struct {
	power  stat
	joules float64

	last   float64 // the latest reading
	missed int     // rows without one since
	since  float64 // the seconds since
}

// add takes a row, which comes step seconds after the one before. A few rows without a reading are
// bridged, since some logs give power less often than the rest.
func (m *meter) add(watts Figure, step float64, timed bool) {
	m.since += step
	if !watts.Known {
		m.missed++
		return
	}
	if m.missed >= gapFactor {
		m.since = step
	}
	if timed && m.power.n > 0 {
		m.joules += (watts.Value + m.last) / 2 * m.since
	}
	m.power.add(watts.Value)
	m.last = watts.Value
	m.missed = 0
	m.since = 0
}
