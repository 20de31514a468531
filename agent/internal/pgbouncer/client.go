package pgbouncer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Cutoffs says, by user, before when no client may have connected. The zero time stands for all of the user's clients.
// PgBouncer tells the time in whole seconds, so a cutoff includes the rest of its second.
type Cutoffs map[string]time.Time

// Add keeps the wider of two cutoffs.
func (c Cutoffs) Add(user string, before time.Time) {
	if other, known := c[user]; !known || !other.IsZero() && (before.IsZero() || before.After(other)) {
		c[user] = before
	}
}

// SettledAt is the end of a cutoff's second. A client that is ended sooner could reconnect within that second, and be ended again.
func SettledAt(before time.Time) time.Time { return before.Truncate(time.Second).Add(time.Second) }

func (c Cutoffs) cover(one client) bool {
	before, named := c[one.user]
	return named && (before.IsZero() || one.connected.Before(before))
}

// client is a connection to one of the pooled databases.
type client struct {
	// id is empty before PgBouncer 1.24.
	id, user, database string
	connected          time.Time
	// loggingIn may still get in with a password that PgBouncer has already looked up. No command ends it until then.
	loggingIn bool
}

// clients uses SHOW SOCKETS, because SHOW CLIENTS leaves out those that are logging in.
func (s *session) clients(ctx context.Context) ([]client, error) {
	asked := time.Now()
	rows, err := s.run(ctx, "SHOW SOCKETS")
	if err != nil {
		return nil, err
	}
	return parseClients(rows, asked)
}

// parseClients leaves out the clients of the console.
func parseClients(rows []row, now time.Time) (clients []client, _ error) {
	rows = slices.DeleteFunc(rows, func(r row) bool { return r["type"] != "C" })
	// The last to have logged in to the console is this session, or a newer one.
	var own row
	for _, r := range rows {
		if r["database"] == adminDatabase && r["state"] == "cl_active" {
			own = r
		}
	}
	local, zone, err := parseTime(own["request_time"])
	if err != nil {
		return nil, errors.New("its list of clients lacks this connection")
	}
	// PgBouncer has a time zone of its own, and prints only an abbreviation for it.
	offset := local.Sub(now).Round(15 * time.Minute)
	for _, r := range rows {
		if r["database"] == adminDatabase {
			continue
		}
		connected, itsZone, err := parseTime(r["connect_time"])
		if err != nil {
			return nil, err
		}
		if itsZone != zone {
			connected = connected.Add(-time.Hour) // Summer time has begun or ended since. Take the earlier reading.
		}
		clients = append(clients, client{r["id"], r["user"], r["database"], connected.Add(-offset), r["state"] == "cl_login"})
	}
	return clients, nil
}

// parseTime reads a local time as if it were UTC.
func parseTime(text string) (local time.Time, zone string, err error) {
	end := min(len(text), len(time.DateTime))
	if local, err = time.Parse(time.DateTime, text[:end]); err != nil {
		return local, "", fmt.Errorf("it shows the time %q, which cannot be read", text)
	}
	return local, strings.TrimSpace(text[end:]), nil
}
