package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

func TestMetricsAreServedOverTLS(t *testing.T) {
	// Only for its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	files := mtls.FilesIn(t.TempDir())
	if err := errors.Join(mtls.WriteCertificate(files.CertFile, lender.Certificate().Raw), mtls.WritePrivateKey(files.KeyFile, lender.TLS.Certificates[0].PrivateKey)); err != nil {
		t.Fatal(err)
	}
	probes := Probes(prometheus.NewRegistry(), func(context.Context) error { return nil })
	server, err := HTTPConfig{"127.0.0.1:0", files.CertFile, files.KeyFile}.Serve(probes, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	response, err := lender.Client().Get("https://" + server.Addr + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(body), "go_goroutines") {
		t.Errorf("%v\n%s", err, body)
	}
}
