package forward

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// clientTLS reads a destination's files, each of which is optional. Sinks call
// it for every connection, so that a renewed certificate needs no restart.
func clientTLS(files mtls.Files) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if files.CAFile != "" {
		authority, err := os.ReadFile(files.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("%s holds no PEM certificate", files.CAFile)
		}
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
