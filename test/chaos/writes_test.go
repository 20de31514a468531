package chaos

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// inFlight is how long after Patroni's first no a transaction may begin that had been given its yes.
	inFlight = time.Second
	// bookkeeping is how long the ledger may still be told what came of the last transaction. No other member can be elected so soon after a kill.
	bookkeeping = 3 * time.Second
)

var (
	answerLine    = regexp.MustCompile(`(?m)^([\d.]+) API thread: .*"GET /(?:primary|leader) HTTP/1.1" (\d+)`)
	writeLine     = regexp.MustCompile(`(?m)^([\d.]+)\|agent\|([\d/]*)\|LOG:  (?:statement|execute [^:]*): \s*(.*)`)
	promotionLine = regexp.MustCompile(`(?m)^([\d.]+)\|.*LOG:  selected new timeline ID`)
)

func unixTime(text string) time.Time {
	seconds, _ := strconv.ParseFloat(text, 64) // The patterns match only numbers.
	return time.UnixMicro(int64(seconds * 1e6))
}

func (n *node) promotions() (times []time.Time) {
	for _, line := range promotionLine.FindAllStringSubmatch(n.Log(), -1) {
		times = append(times, unixTime(line[1]))
	}
	return times
}

// entry is a moment of a node's history: an answer of Patroni's, its death, or a write by the agent.
type entry struct {
	time             time.Time
	leads, killed    bool
	transaction, sql string
}

// history merges Patroni's log of what it answered with PostgreSQL's log of what the agent tried to write.
func (n *node) history() (entries []entry) {
	for _, line := range answerLine.FindAllStringSubmatch(n.PatroniLog(), -1) {
		entries = append(entries, entry{time: unixTime(line[1]), leads: line[2] == "200"})
	}
	for _, kill := range n.kills {
		entries = append(entries, entry{time: kill, killed: true})
	}
	for _, line := range writeLine.FindAllStringSubmatch(n.Log(), -1) {
		// PostgreSQL cuts its times to the millisecond.
		entries = append(entries, entry{time: unixTime(line[1]).Add(time.Millisecond), transaction: line[2], sql: line[3]})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.time.Compare(b.time) })
	return entries
}

// checkWrites holds that an agent wrote only while its Patroni called it leader. All that
// may follow is the end of the transaction that was under way, and the record of it.
func (w *world) checkWrites() {
	writes := 0
	for _, n := range w.nodes {
		var term term
		for _, e := range n.history() {
			if e.sql == "" {
				term.hear(e)
				continue
			}
			writes++
			if !term.allows(e) {
				w.t.Errorf("%s: at %s, when Patroni had not called it leader since %s, the agent sent %s", n.Name, e.time.Format(time.StampMilli), term.ended.Format(time.StampMilli), e.sql)
			}
			// No commit takes a user away, so only an older one could.
			if strings.HasPrefix(e.sql, `ALTER ROLE "u`) && strings.Contains(e.sql, "NOLOGIN") {
				w.t.Errorf("%s: at %s the agent went back to an older commit: %s", n.Name, e.time.Format(time.StampMilli), e.sql)
			}
		}
	}
	if w.t.Logf("checked %d writes against Patroni's answers", writes); writes < 2*w.pillar.head {
		w.t.Error("the servers' logs lack the agents' writes")
	}
}

// term follows whether a node leads.
type term struct {
	leads bool
	ended time.Time
	// transaction is the last that changed the catalog. One more may begin if spare is set.
	transaction string
	spare       bool
}

func (t *term) hear(e entry) {
	if t.leads && !e.leads {
		// Each kill comes while the agent is held in a transaction, so then it has no yes in hand.
		t.ended, t.spare = e.time, !e.killed
	}
	t.leads = e.leads
}

func (t *term) allows(e entry) bool {
	late := e.time.Sub(t.ended)
	// Locks and expiry run beside the apply, so one may have a yes in hand at any moment.
	ends := slices.ContainsFunc(accesses(), func(a access) bool { return strings.HasPrefix(e.sql, a.statement(false)) })
	if ends || strings.Contains(e.sql, "pgpillar") {
		return t.leads || late < bookkeeping
	}
	begins := e.transaction != t.transaction
	t.transaction = e.transaction
	if t.leads || !begins {
		return t.leads || late < bookkeeping
	}
	spare := t.spare
	t.spare = false
	return spare && late < inFlight
}
