package ledger

import (
	"bytes"
	"context"
	"crypto/sha256"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
)

// Stamps remember the passwords that were set by an administrator who cannot
// read verifiers back. Without them every apply would set each one again.
type Stamps map[string]stamp

type stamp struct {
	salt   secret.Salt
	digest []byte
}

func digest(password states.Password) []byte {
	sum := sha256.Sum256([]byte(password.Verifier.Reveal()))
	return sum[:]
}

// ReadStamps leaves out roles that have been dropped or recreated.
func ReadStamps(ctx context.Context, conn *pgx.Conn) (Stamps, error) {
	var (
		stamps = Stamps{}
		role   string
		s      stamp
	)
	rows, _ := conn.Query(ctx, `SELECT role, iterations, salt, digest FROM pgpillar.password
		JOIN pg_roles r ON r.oid = role_oid AND rolname = role`) // ForEachRow has the error.
	_, err := pgx.ForEachRow(rows, []any{&role, &s.salt.Iterations, &s.salt.Bytes, &s.digest}, func() error {
		stamps[role] = s
		return nil
	})
	return stamps, err
}

// Stamp notes that the roles have been given these passwords.
func Stamp(ctx context.Context, conn *pgx.Conn, passwords map[string]states.Password) error {
	batch := &pgx.Batch{}
	for role, password := range passwords {
		salt := password.Verifier.Salt()
		batch.Queue("DELETE FROM pgpillar.password WHERE role = $1", role)
		batch.Queue("INSERT INTO pgpillar.password SELECT rolname, oid, $2, $3, $4 FROM pg_roles WHERE rolname = $1",
			role, salt.Iterations, salt.Bytes, digest(password))
	}
	return conn.SendBatch(ctx, batch).Close()
}

// Match tells whether password is the role's last. An unresolved one matches any verifier.
func (s Stamps) Match(role string, password states.Password) bool {
	if !password.None && password.Verifier.IsZero() {
		return s[role].salt.Iterations > 0
	}
	return bytes.Equal(s[role].digest, digest(password))
}

// Salts gives the salts of the verifiers that were set.
func (s Stamps) Salts() map[string]secret.Salt {
	salts := map[string]secret.Salt{}
	for role, stamp := range s {
		if stamp.salt.Iterations > 0 {
			salts[role] = stamp.salt
		}
	}
	return salts
}

// TimePasswords notes that the roles' passwords have just been set.
func TimePasswords(ctx context.Context, conn *pgx.Conn, roles []string) error {
	batch := &pgx.Batch{}
	batch.Queue(noWaitSQL)
	batch.Queue(`INSERT INTO pgpillar.password_time SELECT oid, rolname, now() FROM pg_roles WHERE rolname = ANY ($1::text[])
		ON CONFLICT (role_oid) DO UPDATE SET role = excluded.role, set_at = excluded.set_at`, roles)
	return conn.SendBatch(ctx, batch).Close()
}

// ReadPasswordTimes leaves out roles that have been dropped or recreated.
func ReadPasswordTimes(ctx context.Context, conn *pgx.Conn) (map[string]time.Time, error) {
	var (
		times = map[string]time.Time{}
		role  string
		at    time.Time
	)
	rows, _ := conn.Query(ctx, "SELECT role, set_at FROM pgpillar.password_time JOIN pg_roles r ON r.oid = role_oid AND rolname = role") // ForEachRow has the error.
	_, err := pgx.ForEachRow(rows, []any{&role, &at}, func() error {
		times[role] = at.UTC()
		return nil
	})
	return times, err
}
