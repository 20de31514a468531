package main

import (
	"errors"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
)

// instant is a flag's point in time, in UTC unless it has an offset.
type instant time.Time

func (i *instant) Type() string { return "time" }

func (i *instant) String() string {
	if time.Time(*i).IsZero() {
		return ""
	}
	return time.Time(*i).Format(time.RFC3339)
}

func (i *instant) Set(text string) error {
	var ago program.Span
	if ago.Set(text) == nil {
		*i = instant(time.Now().Add(-time.Duration(ago)))
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			*i = instant(t)
			return nil
		}
	}
	return errors.New("give a date such as 2030-01-31, a time such as 2030-01-31T18:00:00Z, or an age such as 90m or 7d")
}
