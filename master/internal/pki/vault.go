package pki

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/pillar/vault"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// Certifier has a role of Vault's PKI engine certify a key.
type Certifier interface {
	Certify(ctx context.Context, path string, request vault.Signing) ([]byte, error)
}

// askVault returns a certificate and its issuers. A template has one URI, and one host at most.
func (k *Keys) askVault(ctx context.Context, path string, template *x509.Certificate, holder Holder) ([][]byte, error) {
	request := vault.Signing{
		CSR:      string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: holder.csr})),
		URIs:     strings.ReplaceAll(template.URIs[0].String(), ",", "%2C"),
		DNSNames: strings.Join(template.DNSNames, ","),
		TTL:      fmt.Sprintf("%ds", max(time.Until(template.NotAfter)/time.Second, 1)),
	}
	for _, ip := range template.IPAddresses {
		request.IPs = ip.String()
	}
	text, err := k.Vault.Certify(ctx, path, request)
	chain := mtls.Blocks(text, "CERTIFICATE")
	if err == nil && len(chain) < 2 {
		err = fmt.Errorf("the answer from %s does not come from a PKI engine", path)
	}
	return chain, err
}

// fromVault learns the issuer from a first certificate, which needs no more rights than the later ones.
func (k *Keys) fromVault(ctx context.Context, path string) (*generation, error) {
	key, err := mtls.NewKey()
	if err != nil {
		return nil, err
	}
	holder, err := HolderOf(key)
	if err != nil {
		return nil, err
	}
	chain, err := k.askVault(ctx, path, trialTemplate(time.Minute), holder)
	if err != nil {
		return nil, err
	}
	return newGeneration(slices.Concat(chain[1:]...), nil, path)
}
