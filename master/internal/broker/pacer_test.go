package broker

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"golang.org/x/time/rate"
)

func TestCommandsGetInWhileDaemonsArePutOff(t *testing.T) {
	busy := true
	p := pacer{rate.NewLimiter(0, 2), rate.NewLimiter(0, 1), func() bool { return busy }}
	if p.allow(false) || !p.allow(true) {
		t.Error("an overloaded master must put off a daemon, and not a command")
	}
	if busy = false; !p.allow(false) {
		t.Error("a daemon that was put off has used up another's turn")
	}
	if p.allow(false) || !p.allow(true) {
		t.Error("daemons past their limit must be put off, and not a command")
	}
}

func TestAReturningFleetDoesNotFloodTheLog(t *testing.T) {
	var lines strings.Builder
	log := newServerLog(slog.New(slog.NewTextHandler(&lines, nil)), nil)
	for range 3 {
		for _, err := range []error{errBusy, ErrNotActive, errors.New("bad certificate")} {
			log.Errorf("TLS handshake error: %v", err)
		}
	}
	if got := lines.String(); strings.Count(got, "\n") != 4 || strings.Count(got, "bad certificate") != 3 {
		t.Errorf("want one line for the peers that were put off, and each of the others:\n%s", got)
	}
}
