package chaos

import (
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

// Each fault ends when the leader has converged again. What it killed may still be on its way back during the next.

// The moments in an apply at which something is killed.
const (
	inTransaction    = "in a transaction"
	unrecordedCommit = "between a commit and its event"
	unreplicated     = "in a transaction, after a release that no replica has"
)

// choose logs what the seed picks.
func (w *world) choose(options ...string) string {
	choice := options[w.random.IntN(len(options))]
	w.t.Logf("    %s", choice)
	return choice
}

// sometimesInMidApply does something to the installation, half of the times while an apply is under way.
func (w *world) sometimesInMidApply(do func()) {
	if w.choose("at any moment", "in mid-apply") == "in mid-apply" {
		defer w.trapApply().open()
	}
	do()
}

func (w *world) killLeader() {
	w.patroni.AwaitHealthy()
	moment := w.choose(unreplicated, unrecordedCommit, inTransaction)
	if moment == unreplicated {
		w.stopReplication()
		w.pillar.commit()
		w.converge()
	}
	trap := w.trapApply()
	if moment == unrecordedCommit {
		trap.letCommit()
	}
	whole := w.choose("PostgreSQL and Patroni", "the whole node") == "the whole node"
	if whole {
		trap.agent.Kill()
	}
	trap.Kill()
	trap.kills = append(trap.kills, time.Now())
	trap.open()
	w.convergeAfterPromotion(trap.node)
	trap.Start()
	if whole {
		trap.agent.start()
	}
}

// loseOrders ends access while an apply is held, and has a failover lose that, an unlock and a lease.
// The new leader must make all five again, with no further commit or order.
func (w *world) loseOrders() {
	lost := accesses()[2:]
	lock, unlock, lease, revoke, runOut := lost[0], lost[1], lost[2], lost[3], lost[4]
	w.patroni.AwaitHealthy()
	w.setAll(map[access]bool{lock: true, unlock: false, lease: false, revoke: true})
	end, err := w.operator.lease(runOut, 2*shortLease)
	w.must(err)
	w.awaitReplay()
	w.stopReplication()
	w.setAll(map[access]bool{unlock: true, lease: true})

	trap := w.trapApply()
	w.setAll(map[access]bool{lock: false, revoke: false})
	w.must(w.watcher.await(runOut, false, later(end, time.Now())))
	if status, err := trap.status(); status != "in progress" {
		w.t.Errorf("access has ended only after the apply that was held, whose transaction is %q: %v", status, err)
	}
	for _, replica := range w.patroni.Others(trap.PatroniMember) {
		if err := replica.Login(lock.user, ""); err != nil {
			w.t.Errorf("the failover would lose nothing, as %s refuses %s: %v", replica.Name, lock, err)
		}
	}

	func() {
		w.pillar.mu.Lock()
		defer w.pillar.mu.Unlock()
		trap.Kill()
		killed := time.Now()
		trap.kills = append(trap.kills, killed)
		trap.open()
		for _, a := range lost {
			w.must(w.watcher.await(a, w.operator.allows(a), killed))
		}
	}()
	if promotions := w.leader().promotions(); len(promotions) > 0 {
		w.note("promotion to lost orders made again", time.Since(promotions[len(promotions)-1]))
	}
	w.converge()
	trap.Start()
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// setAll gives its orders at once, since each that ends access waits for replicas that may not follow.
func (w *world) setAll(allowed map[access]bool) {
	var orders errgroup.Group
	for a, allowed := range allowed {
		orders.Go(func() error { return w.operator.set(a, allowed) })
	}
	w.must(orders.Wait())
}

// awaitReplay waits until every replica has all that the leader has now.
func (w *world) awaitReplay() {
	leader := w.leader()
	position := leader.SQL("postgres", "SELECT pg_current_wal_lsn()")
	for _, replica := range w.patroni.Others(leader.PatroniMember) {
		w.await(poll, func() error {
			replayed, err := rows(w, w.nodeOf(replica), pgx.RowTo[bool], "SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn", position)
			if err == nil && !replayed[0] {
				return errors.New(replica.Name + " lags")
			}
			return err
		})
	}
}

// stopReplication freezes the leader's WAL senders, so that a failover loses what comes after.
func (w *world) stopReplication() {
	senders, err := rows(w, w.leader(), pgx.RowTo[int], "SELECT pid FROM pg_stat_replication")
	w.must(err)
	for _, pid := range senders {
		w.must(syscall.Kill(pid, syscall.SIGSTOP))
	}
}

func (w *world) switchOver() {
	old := w.patroni.AwaitHealthy()
	to := w.patroni.Others(old)[w.random.IntN(2)]
	w.sometimesInMidApply(func() { w.patroni.Switchover(to) })
	w.convergeAfterPromotion(w.nodeOf(old))
}

// killPatroni leaves two servers that take writes, and an agent in mid-apply on the wrong one.
func (w *world) killPatroni() {
	w.patroni.AwaitHealthy()
	trap := w.trapApply()
	trap.KillPatroni()
	trap.kills = append(trap.kills, time.Now())
	trap.open()
	if trap.outcome() == "committed" {
		w.t.Errorf("the agent on %s committed after its Patroni had died", trap.Name)
	}
	w.convergeAfterPromotion(trap.node)
	trap.Start()
}

func (w *world) killAgent() {
	trap := w.trapApply()
	if w.choose(unrecordedCommit, inTransaction) == unrecordedCommit {
		trap.letCommit()
	}
	trap.agent.Kill()
	// The server would otherwise go on to write the event that it has been sent.
	trap.endSessions("postgres")
	trap.open()
	trap.agent.start()
	w.converge()
}

func (w *world) killMaster() {
	old := w.deposeMaster(func(master *process) { master.Kill() })
	old.start()
	w.converge()
}

// pauseMaster wakes a master that believes itself active, and knows only older commits.
func (w *world) pauseMaster() {
	var before int
	old := w.deposeMaster(func(master *process) {
		master.Pause()
		before = strings.Count(master.Log(), standingBy)
	})
	w.converge()
	old.Resume()
	w.await(poll, func() error {
		if strings.Count(old.Log(), standingBy) == before {
			return errors.New("the master that was paused does not stand by")
		}
		return nil
	})
	w.pillar.commit()
	w.converge()
}

const standingBy = "master is standing by"

// deposeMaster returns the master that was active, once the other has taken over.
func (w *world) deposeMaster(stop func(*process)) (old *process) {
	var stopped time.Time
	w.sometimesInMidApply(func() {
		old = w.activeMaster()
		stop(old)
		stopped = time.Now()
	})
	for _, master := range w.masters {
		if master != old {
			w.await(poll, master.ready)
		}
	}
	w.note("master takeover", time.Since(stopped))
	return old
}

// killBroker waits until all three are whole, as JetStream survives the loss of one.
func (w *world) killBroker() {
	for _, broker := range w.brokers {
		w.await(poll, broker.ready)
	}
	victim := w.brokers[w.random.IntN(len(w.brokers))]
	w.sometimesInMidApply(func() { victim.Kill() })
	w.pillar.commit()
	w.converge()
	victim.start()
}

func (w *world) cutConnection() {
	trap := w.trapApply()
	switch w.choose("agent to broker", "master to broker", "agent to PostgreSQL") {
	case "agent to broker":
		w.cutOff(trap.agent, trap)
	case "master to broker":
		w.cutOff(w.activeMaster(), trap)
	default:
		trap.endSessions("postgres", "shop")
		trap.open()
	}
	w.converge()
}

// cutOff loses the apply's answer and its events, and keeps the lines down for up to two seconds.
func (w *world) cutOff(peer *process, trap *trap) {
	cut := 0
	for _, line := range peer.lines {
		cut += line.Cut()
	}
	if cut == 0 {
		w.t.Errorf("%s had no connection to cut", peer.command[0])
	}
	trap.open()
	w.pillar.commit()
	time.Sleep(time.Duration(w.random.Int64N(int64(2 * time.Second))))
	for _, line := range peer.lines {
		line.Mend()
	}
}
