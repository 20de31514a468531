package mtls_test

import (
	"crypto/x509"
	"net/url"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

func TestIdentitySurvivesACertificatesURI(t *testing.T) {
	for _, text := range []string{"agent/web01.prod/pg-1.example", "operator/Мария", "siem/a b%20?#*>"} {
		want, err := mtls.ParseIdentity(text)
		if err != nil {
			t.Fatal(err)
		}
		uri, err := url.Parse(want.URI().String())
		if err != nil {
			t.Fatal(err)
		}
		got, err := mtls.IdentityOf(&x509.Certificate{URIs: []*url.URL{uri}})
		if err != nil || got != want || got.String() != text {
			t.Errorf("%s came back as %v, %v", text, got, err)
		}
	}
}

func TestMalformedIdentitiesAreRefused(t *testing.T) {
	for _, text := range []string{"", "kim", "agent/only", "agent//node", "operator/a/b", "root/kim", "operator/a\nb", "operator/" + strings.Repeat("x", 129)} {
		if id, err := mtls.ParseIdentity(text); err == nil {
			t.Errorf("%q was read as %v", text, id)
		}
	}
}
