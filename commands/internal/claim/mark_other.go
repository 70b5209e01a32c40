//go:build !linux

package claim

import "os"

func mark(*os.File, string) (byOthers bool) { return false }
