package broker

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// The accounts.
const (
	authAccount   = "AUTH"
	systemAccount = "SYS"
	fleetAccount  = "FLEET"
	storeAccount  = "STORE"
	siemAccount   = "SIEM"
)

// accountsTemplate has no JetStream in FLEET, and lets SIEM reach one consumer in STORE and nothing else.
// The masters' own users pass the callout by, or the first of them could never connect.
const accountsTemplate = `accounts {
  AUTH { users: [{user: %[1]q}] }
  SYS { users: [{user: %[2]q}] }
  FLEET { users: [{user: %[3]q}] }
  STORE {
    users: [{user: %[4]q}]
    jetstream: enabled
    exports: [
      {service: %[6]q, response_type: stream, response_threshold: "1h", accounts: [SIEM]}
      {service: %[7]q, accounts: [SIEM]}
      {service: %[8]q, accounts: [SIEM]}
    ]
  }
  SIEM {
    imports: [
      {service: {account: STORE, subject: %[6]q}, to: %[9]q}
      {service: {account: STORE, subject: %[7]q}, to: %[10]q}
      {service: {account: STORE, subject: %[8]q}}
    ]
  }
}
system_account: SYS
authorization {
  timeout: 10
  auth_callout {
    issuer: %[5]q
    account: AUTH
    auth_users: [%[1]q, %[2]q, %[3]q, %[4]q]
  }
}
`

func accountsConfig(keys *pki.Keys) (string, error) {
	pair, err := issuerOf(keys)
	if err != nil {
		return "", err
	}
	issuer, err := pair.PublicKey()
	return fmt.Sprintf(accountsTemplate, own(authAccount).URI(), own(systemAccount).URI(), own(fleetAccount).URI(), own(storeAccount).URI(),
		issuer, trail.NextSubject, trail.InfoSubject, trail.AckSubjects, forSIEM(trail.NextSubject), forSIEM(trail.InfoSubject)), err
}

// issuerOf gives the key that signs answers to the callout, the same on every master.
func issuerOf(keys *pki.Keys) (nkeys.KeyPair, error) {
	seed, err := keys.Derive("callout")
	if err != nil {
		return nil, err
	}
	return nkeys.FromRawSeed(nkeys.PrefixByteAccount, seed)
}

// forSIEM gives a JetStream request the prefix that a SIEM uses. Under the usual
// one the server would answer too, that the account has no JetStream.
func forSIEM(subject string) string {
	return "pgpillar.siem." + strings.TrimPrefix(subject, jetstream.DefaultAPIPrefix)
}

// own is the identity of the master's connection to an account.
func own(account string) mtls.Identity { return mtls.Identity{Kind: mtls.Master, Name: account} }
