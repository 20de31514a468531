package pgbouncer

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// timeout limits the connection and each command. It is well below what the master waits for a count.
	timeout = 2 * time.Second
	// maxArgument is what the console's parser takes, with the quotes.
	maxArgument = 63
)

var bareWord = regexp.MustCompile(`^[0-9a-z_]+$`)

// session is one short connection to a console.
type session struct {
	conn    *pgconn.PgConn
	address string
}

// row is a line of a SHOW command, by column. The columns differ between versions.
type row map[string]string

// visit names the console in its error.
func (c Console) visit(ctx context.Context, use func(*session) error) error {
	config, err := c.parse()
	if err != nil {
		return fmt.Errorf("an entry of pgbouncer: %w", err)
	}
	s := &session{address: addressOf(config)}
	connecting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if s.conn, err = pgconn.ConnectConfig(connecting, config); err != nil {
		// The outer error quotes parts of the DSN, where a missing quote can put a password.
		return fmt.Errorf("PgBouncer at %s cannot be reached: %s", s.address, lastLine(errors.Unwrap(err)))
	}
	defer s.conn.Close(ctx)
	if err := use(s); err != nil {
		return fmt.Errorf("PgBouncer at %s: %w", s.address, err)
	}
	return nil
}

// lastLine is the last of the library's attempts, which are with and without TLS.
func lastLine(err error) string {
	text := fmt.Sprint(err)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

func (s *session) run(ctx context.Context, command string) (rows []row, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	results, err := s.conn.Exec(ctx, command).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", command, err)
	}
	for _, result := range results {
		for _, values := range result.Rows {
			named := make(row, len(values))
			for i, value := range values {
				named[result.FieldDescriptions[i].Name] = string(value)
			}
			rows = append(rows, named)
		}
	}
	return rows, nil
}

// refusedWith tells whether the console answered with one of these texts. It has one code for all its errors.
func refusedWith(err error, texts ...string) bool {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	for _, text := range texts {
		if refused && strings.Contains(refusal.Message, text) {
			return true
		}
	}
	return false
}

// argument quotes a name as the console's parser reads it. An empty one would mean every database.
func argument(name string) (string, error) {
	word := name
	if !bareWord.MatchString(name) {
		word = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	if name == "" || len(word) > maxArgument || strings.ContainsRune(name, 0) {
		return "", fmt.Errorf("its console cannot take the database name %q; shorten the name, or upgrade to PgBouncer 1.24", name)
	}
	return word, nil
}
