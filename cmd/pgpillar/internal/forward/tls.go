package forward

import (
	"crypto/tls"
	"fmt"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// clientTLS reads a destination's files, each of which is optional. Sinks call
// it for every connection, so that a renewed certificate needs no restart.
func clientTLS(files mtls.Files) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if files.CAFile != "" {
		pool, err := mtls.ReadPool(files.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = pool
	}
	if files.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("loading %s: %w", files.CertFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
