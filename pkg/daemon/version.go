package daemon

import "runtime/debug"

// release is set by the linker, for packages. Other builds go by what the go command records.
var release string

// Version is that of this program.
func Version() string {
	if info, known := debug.ReadBuildInfo(); known && release == "" {
		return info.Main.Version
	}
	return release
}
