package main

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// span is a flag's length of time, which may also be given in days.
type span time.Duration

func (s *span) Type() string { return "duration" }

func (s *span) String() string { return time.Duration(*s).String() }

func (s *span) Set(text string) error {
	d, err := time.ParseDuration(text)
	if days, parseErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); parseErr == nil && strings.HasSuffix(text, "d") {
		d, err = time.Duration(days)*24*time.Hour, nil
	}
	if err != nil || d <= 0 {
		return errors.New("give a length of time, such as 90m, 8h or 7d")
	}
	*s = span(d)
	return nil
}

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
	var ago span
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
	return errors.New("give a date such as 2030-01-31, a time such as 2030-01-31T18:00:00Z, or a while ago such as 90m or 7d")
}
