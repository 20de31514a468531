package test

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// client is a stock NATS connection to the test's own master, which keeps all that it hears.
type client struct {
	*nats.Conn
	t *testing.T
	// up and down are the prefixes of its identity's subjects.
	up, down string
	// epoch is that of the master for which it speaks, if any.
	epoch int64

	mu       sync.Mutex
	messages []*nats.Msg
	denials  []string
}

func subjectsOf(identity string) (up, down string) {
	up, down = wire.Permissions(must(mtls.ParseIdentity(identity)))
	return strings.TrimSuffix(up, ">"), strings.TrimSuffix(down, ">")
}

func (f *fleet) url() string { return awaitLog(f.t, f.master, `master started" url=(\S+)`)[1] }

// dial connects with any certificates, and trusts the fleet's broker.
func (f *fleet) dial(certificates []tls.Certificate, options ...nats.Option) (*client, error) {
	c := &client{t: f.t}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(readFile(f.t, f.path("admin/ca.pem"))))
	config := &tls.Config{RootCAs: roots}
	if len(certificates) > 0 {
		// Sent even if the server asks for another authority's.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificates[0], nil }
	}
	onError := nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.denials = append(c.denials, err.Error())
	})
	var err error
	if c.Conn, err = nats.Connect(f.url(), append(options, nats.Secure(config), nats.NoReconnect(), nats.Timeout(time.Minute), onError)...); err == nil {
		f.t.Cleanup(c.Close)
	}
	return c, err
}

// dialAs connects with the files that `key issue` wrote to dir.
func (f *fleet) dialAs(dir string, options ...nats.Option) (*client, error) {
	config, id, err := mtls.FilesIn(dir).Load()
	if err != nil {
		return nil, err
	}
	c, err := f.dial(config.Certificates, options...)
	c.up, c.down = subjectsOf(id.String())
	return c, err
}

// certificate is signed with the authority's key in the master's folder.
func (f *fleet) certificate(identity string) []tls.Certificate {
	key := must(mtls.NewKey())
	template := &x509.Certificate{
		URIs:     []*url.URL{must(mtls.ParseIdentity(identity)).URI()},
		NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	der := f.sign(template, key.Public())
	return []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
}

// dialAsMaster connects as the masters' own user in an account, with the root key in the master's folder.
func (f *fleet) dialAsMaster(account string) *client {
	root := must(mtls.ReadKey[ed25519.PrivateKey](f.path("keys/root-key.pem")))
	user := must(nkeys.FromRawSeed(nkeys.PrefixByteUser, must(hkdf.Key(sha256.New, root.Seed(), nil, "user "+account, sha256.Size))))
	return must(f.dial([]tls.Certificate{pairIn(f.path("admin"))}, nats.Nkey(must(user.PublicKey()), user.Sign)))
}

// tap hears all that passes between the master and its peers, and may send anything, as the broker itself could.
func (f *fleet) tap() *client {
	c := f.dialAsMaster("FLEET")
	c.listen(">")
	return c
}

func (c *client) listen(subject string) {
	must(c.Subscribe(subject, func(msg *nats.Msg) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.messages = append(c.messages, msg)
	}))
	if err := c.Flush(); err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) heard(prefix string) (found []*nats.Msg) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, msg := range c.messages {
		if strings.HasPrefix(msg.Subject, prefix) {
			found = append(found, msg)
		}
	}
	return found
}

func (c *client) awaitMessage(prefix string) *nats.Msg {
	c.t.Helper()
	testbed.Eventually(c.t, func() error {
		if len(c.heard(prefix)) == 0 {
			return errors.New("nothing came on " + prefix)
		}
		return nil
	})
	return c.heard(prefix)[0]
}

func (c *client) send(msg *nats.Msg) {
	c.t.Helper()
	if err := c.PublishMsg(msg); err != nil {
		c.t.Fatal(err)
	}
}

// request sends body in the protocol's envelope, and returns the answer's envelope.
func (c *client) request(subject, inbox, body string) string {
	c.t.Helper()
	reply := inbox + "inbox." + rand.Text()
	c.send(&nats.Msg{Subject: subject, Reply: reply, Data: fmt.Appendf(nil, `{"body": %s, "epoch": %d}`, body, c.epoch)})
	return string(c.awaitMessage(reply).Data)
}

func (c *client) awaitDenial(action, subject string) {
	c.t.Helper()
	want := `Permissions Violation for ` + action + ` to "` + subject + `"`
	testbed.Eventually(c.t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if all := strings.Join(c.denials, "\n"); !strings.Contains(all, want) {
			return errors.New("no " + want + " in:\n" + all)
		}
		return nil
	})
}

func tokenCertificate(token enrolment.JoinToken) []tls.Certificate {
	return []tls.Certificate{{Certificate: [][]byte{token.Certificate}, PrivateKey: ed25519.NewKeyFromSeed(token.Seed)}}
}
