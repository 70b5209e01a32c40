package smi

// Identity says which card a sample is of. An empty part was not given.
type Identity struct {
	Index    Optional[int]
	UUID     string
	BusID    string
	Name     string
	Host     string
	Instance string // the MIG GPU instance, for a row that is of one instance only
}

// Identity returns what the card's samples carry.
func (c Card) Identity() Identity {
	return Identity{Index: Some(c.Index), UUID: c.UUID, BusID: c.BusID, Name: c.Name}
}
