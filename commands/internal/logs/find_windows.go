package logs

// numberOf gives none, since Windows has the number of a file only while it is open.
func numberOf(string) (fileKey, bool) { return fileKey{}, false }
