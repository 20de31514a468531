package pgbouncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
)

// Node is the PgBouncers of this node.
type Node struct {
	consoles Consoles
	paused   *pausedFile
	log      *slog.Logger
}

// Open takes the file that lists the databases to resume. It connects to nothing.
func Open(consoles Consoles, file string, log *slog.Logger) (*Node, error) {
	paused, err := openPausedFile(file)
	return &Node{consoles, paused, log}, err
}

// Ended is one user's clients on one PgBouncer.
type Ended struct {
	User, Console string
	Clients       int
	// Database is set if all of its clients had to be dropped. Others counts those that no cutoff covered.
	Database string
	Others   int
}

func (e Ended) String() string {
	text := fmt.Sprintf("clients ended on PgBouncer at %s: %d", e.Console, e.Clients)
	if e.Database != "" {
		text += fmt.Sprintf(", by KILL of database %q, which also dropped other clients: %d", e.Database, e.Others)
	}
	return text
}

// ErrLoggingIn means that a client could not be ended yet, because it is in the middle of its login.
var ErrLoggingIn = errors.New("a client is still logging in")

// End ends the clients that the cutoffs cover, and resumes what an earlier call left paused. It returns what it
// has ended, also with an error. Calls must not overlap.
func (n *Node) End(ctx context.Context, cutoffs Cutoffs) ([]Ended, error) {
	if len(cutoffs) == 0 && n.paused.empty() {
		return nil, nil
	}
	ended := make([][]Ended, len(n.consoles))
	err := n.each(ctx, func(i int, s *session) (err error) {
		resumeErr := n.resume(ctx, s)
		ended[i], err = n.end(ctx, s, cutoffs)
		return cmp.Or(resumeErr, err)
	})
	return slices.Concat(ended...), err
}

// Count counts the clients that the cutoffs cover. With an error there may be more.
func (n *Node) Count(ctx context.Context, cutoffs Cutoffs) (total int, _ error) {
	var mu sync.Mutex
	err := n.each(ctx, func(_ int, s *session) error {
		clients, err := s.clients(ctx)
		mu.Lock()
		defer mu.Unlock()
		total += len(covered(clients, cutoffs))
		return err
	})
	return total, err
}

// each visits the consoles at the same time, so that one that hangs delays no other.
func (n *Node) each(ctx context.Context, use func(int, *session) error) (all error) {
	errs := make([]error, len(n.consoles))
	var visits sync.WaitGroup
	for i, console := range n.consoles {
		visits.Go(func() { errs[i] = console.visit(ctx, func(s *session) error { return use(i, s) }) })
	}
	visits.Wait()
	for _, err := range errs {
		if all != nil && err != nil {
			err = fmt.Errorf("%w; %w", all, err)
		}
		all = cmp.Or(err, all)
	}
	return all
}

func covered(clients []client, cutoffs Cutoffs) []client {
	return slices.DeleteFunc(slices.Clone(clients), func(c client) bool { return !cutoffs.cover(c) })
}

// end goes on after a failure, so that one database does not keep the others' clients connected.
func (n *Node) end(ctx context.Context, s *session, cutoffs Cutoffs) (ended []Ended, failure error) {
	clients, err := s.clients(ctx)
	if err != nil {
		return nil, err
	}
	var loggingIn error
	counts, killed := map[Ended]int{}, map[string]error{}
	for _, c := range covered(clients, cutoffs) {
		group := Ended{User: c.user, Console: s.address}
		switch {
		case c.loggingIn:
			loggingIn = ErrLoggingIn
			continue
		case c.id != "":
			if err = s.killClient(ctx, c.id); refusedWith(err, "client not found") {
				continue
			}
		default:
			if _, tried := killed[c.database]; !tried {
				killed[c.database] = n.kill(ctx, s, c.database)
				failure = cmp.Or(failure, n.resume(ctx, s))
			}
			group.Database, err = c.database, killed[c.database]
		}
		if failure = cmp.Or(failure, err); err == nil {
			counts[group]++
		}
	}
	others := map[string]int{}
	for _, c := range clients {
		if !c.loggingIn && !cutoffs.cover(c) {
			others[c.database]++
		}
	}
	for group, count := range counts {
		group.Clients, group.Others = count, others[group.Database]
		ended = append(ended, group)
	}
	slices.SortFunc(ended, func(a, b Ended) int {
		return cmp.Or(strings.Compare(a.User, b.User), strings.Compare(a.Database, b.Database))
	})
	return ended, cmp.Or(failure, loggingIn)
}

func (s *session) killClient(ctx context.Context, id string) error {
	word, err := argument(id)
	if err == nil {
		_, err = s.run(ctx, "KILL_CLIENT "+word)
	}
	return err
}

// kill drops all clients of a database, which also pauses it. One that an operator has paused is not noted, and so stays paused.
func (n *Node) kill(ctx context.Context, s *session, database string) error {
	word, err := argument(database)
	if err != nil {
		return err
	}
	databases, err := s.run(ctx, "SHOW DATABASES")
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(databases, func(r row) bool { return r["name"] == database && r["paused"] == "1" }) {
		// A full disk must not keep a client connected. The note then lasts as long as this process.
		if err := n.paused.add(s.address, word); err != nil {
			n.log.Error("could not note the database to resume; if the agent stops now, run RESUME on PgBouncer", "database", database, "error", err)
		}
	}
	// An agent that is being stopped still gets as far as RESUME.
	_, err = s.run(context.WithoutCancel(ctx), "KILL "+word)
	return err
}

// resume does not ask SHOW DATABASES, which leaves out an automatic database that has no pool, even if it is paused.
func (n *Node) resume(ctx context.Context, s *session) error {
	for _, word := range n.paused.on(s.address) {
		if _, err := s.run(context.WithoutCancel(ctx), "RESUME "+word); err != nil && !refusedWith(err, "is not paused", "no such database") {
			return err
		}
		if err := n.paused.remove(s.address, word); err != nil {
			n.log.Error("could not note that a database is resumed", "error", err)
		}
	}
	return nil
}
