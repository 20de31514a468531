package vault

import (
	"context"
	"fmt"
	"strings"
)

// Signing is what a PKI role is asked for. Lists are joined by commas, as Vault wants them.
type Signing struct {
	// CSR is PEM.
	CSR      string `json:"csr"`
	DNSNames string `json:"alt_names,omitempty"`
	IPs      string `json:"ip_sans,omitempty"`
	URIs     string `json:"uri_sans,omitempty"`
	TTL      string `json:"ttl"`
}

// Sign has the role at MOUNT/sign/ROLE certify a key. It returns the certificate and then its issuers, as PEM.
func (c *Client) Sign(ctx context.Context, path string, request Signing) ([]byte, error) {
	path, err := CleanPath(path)
	if err != nil {
		return nil, err
	}
	answer, err := c.request(ctx, path, request)
	if err != nil {
		return nil, fmt.Errorf("vault path %s: %w", path, err)
	}
	issuers, _ := answer.Data["ca_chain"].([]any)
	if len(issuers) == 0 {
		issuers = []any{answer.Data["issuing_ca"]}
	}
	var chain strings.Builder
	for _, cert := range append([]any{answer.Data["certificate"]}, issuers...) {
		fmt.Fprintln(&chain, cert)
	}
	return []byte(chain.String()), nil
}
