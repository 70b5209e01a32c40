package smi

// FieldSet says which readings a sample has. Sets can be compared.
type FieldSet struct{ bits [fieldCount / 64]uint64 }

// Known returns the set of the sample's readings.
func (s *Sample) Known() FieldSet { return FieldSet{s.known} }

// Fields lists the set, in the order of the fields' numbers.
func (set FieldSet) Fields() (fields []Field) {
	for f := range Field(fieldCount) {
		if set.bits[f/64]&(1<<(f%64)) != 0 {
			fields = append(fields, f)
		}
	}
	return fields
}

func (set FieldSet) covers(other FieldSet) bool {
	return other.bits[0]&^set.bits[0] == 0 && other.bits[1]&^set.bits[1] == 0
}

// Value returns a reading that [Sample.Known] has. It spares a loop over every row the check of [Sample.Get].
func (s *Sample) Value(f Field) float64 { return s.values[f%fieldCount] }
