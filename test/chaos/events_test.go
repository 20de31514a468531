package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/audit"
)

// changesSQL gives, for each row of the catalog that the agents made, how its statement begins and when it committed.
const changesSQL = `SELECT sql, pg_xact_commit_timestamp(xid) FROM (
	SELECT format('CREATE ROLE "%s"', rolname), xmin FROM pg_authid WHERE rolname ~ '^(u\d|recent|earlier)'
	UNION ALL SELECT format('GRANT "%s" TO "%s"', roleid::regrole, member::regrole), xmin FROM pg_auth_members WHERE member::regrole::text ~ '^u\d'
	UNION ALL SELECT format('CREATE SCHEMA "%s"', nspname), xmin FROM pg_namespace WHERE nspname ~ '^s\d'
	UNION ALL SELECT 'CREATE DATABASE "shop"', xmin FROM pg_database WHERE datname = 'shop') change (sql, xid)`

type change struct {
	SQL       string
	Committed time.Time
}

// checkEvents holds that every change in the catalog has its event, and that no event is stored twice.
func (w *world) checkEvents() {
	changes, err := rows(w, w.leader(), pgx.RowToStructByPos[change], changesSQL)
	w.must(err)
	var promotions []time.Time
	for _, n := range w.nodes {
		promotions = append(promotions, n.promotions()...)
	}
	var events []audit.Event
	w.await(time.Second, func() error {
		events = w.trail()
		return unrecorded(changes, events, promotions, w.pillar.head)
	})
	stored := map[string]bool{}
	for _, event := range events {
		if stored[event.ID] {
			w.t.Errorf("stored twice: %+v", event)
		}
		stored[event.ID] = true
	}
	w.t.Logf("checked %d changes in the catalog against %d events", len(changes), len(events))
}

func (w *world) trail() (events []audit.Event) {
	for line := range strings.Lines(w.operate("audit", "list", "--format", "json")) {
		var event audit.Event
		w.must(json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

func unrecorded(changes []change, events []audit.Event, promotions []time.Time, head int) (err error) {
	events = slices.DeleteFunc(slices.Clone(events), func(e audit.Event) bool {
		return e.Type != audit.StatementExecuted || e.Data.Outcome != audit.Succeeded
	})
	find := func(sql string, fits func(audit.Event) bool) int {
		return slices.IndexFunc(events, func(e audit.Event) bool { return strings.HasPrefix(e.Data.SQL, sql) && fits(e) })
	}
	for _, c := range changes {
		// The event of the same statement on a timeline that was lost does not count.
		at := find(c.SQL, func(e audit.Event) bool {
			return !slices.ContainsFunc(promotions, func(p time.Time) bool { return p.Before(e.Time) != p.Before(c.Committed) })
		})
		if at < 0 {
			err = errors.Join(err, fmt.Errorf("no event for %s, which committed at %s", c.SQL, c.Committed.Format(time.StampMilli)))
			continue
		}
		// A revoke leaves no row. It must have happened where the run that made a user made it recent, and it is no more.
		var user int
		if n, _ := fmt.Sscanf(c.SQL, `CREATE ROLE "u%d"`, &user); n == 0 || groupOf(user, head) == "recent" {
			continue
		}
		created := events[at]
		granted := find(fmt.Sprintf(`GRANT "recent" TO "u%d"`, user), func(e audit.Event) bool {
			return e.Data.Generation == created.Data.Generation && e.Data.Node == created.Data.Node
		})
		revoke := fmt.Sprintf(`REVOKE "recent" FROM "u%d"`, user)
		if granted >= 0 && find(revoke, func(e audit.Event) bool { return e.Time.After(created.Time) }) < 0 {
			err = errors.Join(err, fmt.Errorf("no event for %s", revoke))
		}
	}
	return err
}
