package broker

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const (
	calloutWorkers = 8
	kickTimeout    = 5 * time.Second
	// maxSubscriptions is far more than a peer needs, and bounds what one can make the server hold.
	maxSubscriptions = 256
)

// Admit says whether the certificate with this fingerprint may connect as id.
type Admit func(ctx context.Context, id mtls.Identity, fingerprint string) error

// Open lets in the peers that admit accepts.
func (b *Broker) Open(admit Admit) {
	b.admit = admit
	close(b.open)
}

func (b *Broker) answerCallouts(ctx context.Context) (err error) {
	if b.auth, err = b.connect(authAccount); err != nil {
		return err
	}
	requests := make(chan *nats.Msg, nats.DefaultMaxChanLen)
	if _, err := b.auth.ChanSubscribe(server.AuthCalloutSubject, requests); err != nil {
		return err
	}
	for range calloutWorkers {
		b.callouts.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case msg := <-requests:
					if err := b.answer(ctx, msg); err != nil && ctx.Err() == nil {
						b.config.Logger.Error("could not answer the broker's callout", "error", err)
					}
				}
			}
		})
	}
	return b.auth.Flush()
}

func (b *Broker) answer(ctx context.Context, msg *nats.Msg) error {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(msg.Data))
	if err != nil {
		return err
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	if response.Jwt, err = b.authorize(ctx, request); err != nil {
		response.Error = err.Error()
	}
	token, err := response.Encode(b.issuer)
	if err != nil {
		return err
	}
	return msg.Respond([]byte(token))
}

// authorize gives a client the account and the subjects of its certificate's identity.
func (b *Broker) authorize(ctx context.Context, request *jwt.AuthorizationRequestClaims) (string, error) {
	cert, err := verifiedCertificate(request.TLS)
	if err != nil {
		return "", err
	}
	id, err := mtls.IdentityOf(cert)
	if err != nil {
		return "", err
	}
	user := jwt.NewUserClaims(request.UserNkey)
	user.Name, user.Expires = id.String(), cert.NotAfter.Unix()
	if id.Kind == mtls.Master {
		user.Audience = id.Name
		return user.Encode(b.issuer)
	}

	select {
	case <-b.open:
	default:
		return "", errors.New("the master is starting")
	}
	if err := b.admit(ctx, id, pki.Fingerprint(cert.Raw)); err != nil {
		return "", err
	}
	// Both lists must be filled: an empty one allows everything.
	user.Subs = maxSubscriptions
	if id.Kind == mtls.SIEM {
		user.Audience = siemAccount
		user.Pub.Allow.Add(forSIEM(trail.NextSubject), forSIEM(trail.InfoSubject), trail.AckSubjects)
		user.Sub.Allow.Add(nats.InboxPrefix + ">")
	} else {
		publish, subscribe := wire.Permissions(id)
		user.Audience = fleetAccount
		user.Pub.Allow.Add(publish)
		user.Sub.Allow.Add(subscribe)
	}
	return user.Encode(b.issuer)
}

func verifiedCertificate(state *jwt.ClientTLS) (*x509.Certificate, error) {
	if state != nil && len(state.VerifiedChains) > 0 && len(state.VerifiedChains[0]) > 0 {
		if block, _ := pem.Decode([]byte(state.VerifiedChains[0][0])); block != nil {
			return x509.ParseCertificate(block.Bytes)
		}
	}
	return nil, errors.New("no verified certificate")
}

// Kick ends the connections of id. Those that are still admitted come back by themselves.
func (b *Broker) Kick(ctx context.Context, id mtls.Identity) error {
	var listing struct {
		Data server.Connz `json:"data"`
	}
	if err := b.askSystem(ctx, "CONNZ", server.ConnzOptions{Username: true, User: id.String()}, &listing); err != nil {
		return err
	}
	for _, conn := range listing.Data.Conns {
		// The answer can only say that the connection had ended already.
		if err := b.askSystem(ctx, "KICK", server.KickClientReq{CID: conn.Cid}, &struct{}{}); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) askSystem(ctx context.Context, operation string, request, response any) error {
	ctx, cancel := context.WithTimeout(ctx, kickTimeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	answer, err := b.system.RequestWithContext(ctx, "$SYS.REQ.SERVER."+b.server.ID()+"."+operation, body)
	if err != nil {
		return fmt.Errorf("asking the broker for %s: %w", operation, err)
	}
	return json.Unmarshal(answer.Data, response)
}
