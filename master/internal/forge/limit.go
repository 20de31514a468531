package forge

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const (
	// Where the server names no time, the wait begins at firstPause and doubles.
	firstPause = time.Minute
	lastPause  = time.Hour
	// longestPause keeps one absurd header from silencing the client until a restart.
	longestPause = 24 * time.Hour
)

// rateLimit holds back all requests for as long as the forge says. GitHub bans clients that keep asking.
type rateLimit struct {
	now   func() time.Time
	until time.Time
	pause time.Duration
}

func (l *rateLimit) check() error {
	if l.now().Before(l.until) {
		return fmt.Errorf("the token's rate limit is used up until %s", l.until.UTC().Format(time.RFC3339))
	}
	return nil
}

// note learns from a response, and returns an error if the limit is why it was refused.
func (l *rateLimit) note(response *http.Response, body []byte) error {
	wait, stated := l.statedWait(response.Header)
	// GitHub answers 403 both to a lack of permission and at a secondary limit, which only the message may tell apart.
	refused := response.StatusCode == http.StatusTooManyRequests ||
		(response.StatusCode == http.StatusForbidden && (stated || bytes.Contains(bytes.ToLower(body), []byte("rate limit"))))
	switch {
	case !refused:
		l.pause = 0
	case wait <= 0:
		l.pause = min(max(2*l.pause, firstPause), lastPause)
		wait = l.pause
	}
	l.until = l.now().Add(min(wait, longestPause))
	if refused {
		return l.check()
	}
	return nil
}

// statedWait measures against the server's own clock, from which ours may differ.
func (l *rateLimit) statedWait(header http.Header) (wait time.Duration, stated bool) {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = l.now()
	}
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		wait, stated = time.Duration(seconds)*time.Second, true
	} else if when, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		wait, stated = when.Sub(now), true
	}
	if cmp.Or(header.Get("X-RateLimit-Remaining"), header.Get("RateLimit-Remaining")) != "0" {
		return wait, stated
	}
	if reset, err := strconv.ParseInt(cmp.Or(header.Get("X-RateLimit-Reset"), header.Get("RateLimit-Reset")), 10, 64); err == nil {
		wait = max(wait, time.Unix(reset, 0).Sub(now))
	}
	return wait, true
}
