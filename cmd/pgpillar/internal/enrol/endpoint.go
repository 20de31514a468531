package enrol

import "github.com/pgpillar/pgpillar/pkg/wire"

// ReadEndpoint reads an operator's configuration file, and connects to nothing.
func ReadEndpoint(file string) (wire.Endpoint, error) { return readEndpoint(file) }
