package usage

import "os"

// lock takes none, since Windows keeps appended writes apart by itself.
func lock(*os.File) bool { return false }
