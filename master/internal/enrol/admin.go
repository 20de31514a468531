package enrol

import (
	"context"
	"crypto/x509"
	"errors"
	"reflect"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/disk"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// Admin is the operator whose files are in the master's own folder. Whoever can read the master's keys has all rights anyway.
func Admin() mtls.Identity { return mtls.Identity{Kind: mtls.Operator, Name: "admin"} }

// EnrolAdmin enrols the key in this master's folder. A full disk puts that off to a later call, since the master must start.
func (k *Keys) EnrolAdmin(ctx context.Context) (err error) {
	defer func() {
		if errors.Is(err, disk.ErrFull) {
			err = nil
		}
	}()
	pair, _, err := k.AdminFiles.TLS.Pair()
	if err != nil {
		return err
	}
	k.issuing.Lock()
	defer k.issuing.Unlock()
	known, _ := k.Store.Enrolments.Get(Admin().String())
	enrolment := k.withCertificate(store.Enrolment{Identity: Admin(), Role: enrolment.RoleAdmin}, slices.Concat(pair.Certificate...), pair.Leaf)
	if !known.Holds(pair.Leaf.Raw) {
		return k.enrol(ctx, string(mtls.Master), enrolment)
	}
	if enrolment.Fingerprint = known.Fingerprint; reflect.DeepEqual(enrolment, known) {
		return nil
	}
	return k.Store.Enrolments.Put(ctx, Admin().String(), enrolment)
}

// withCertificate completes a new enrolment, whose holder is about to get chain.
func (k *Keys) withCertificate(e store.Enrolment, chain []byte, cert *x509.Certificate) store.Enrolment {
	e.PublicKey, e.Certificate, e.Held = cert.RawSubjectPublicKeyInfo, chain, k.held(cert, k.Authority.Trust().Digest())
	e.Fingerprint = mtls.Fingerprint(e.PublicKey, e.SealKey)
	return e
}
