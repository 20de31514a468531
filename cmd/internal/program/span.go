package program

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Span is a flag's length of time, which may also be given in days.
type Span time.Duration

// Type implements pflag.Value.
func (s *Span) Type() string { return "duration" }

func (s *Span) String() string {
	if *s == 0 {
		return ""
	}
	return time.Duration(*s).String()
}

// Set implements pflag.Value.
func (s *Span) Set(text string) error {
	d, err := time.ParseDuration(text)
	if days, parseErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); parseErr == nil && strings.HasSuffix(text, "d") {
		d, err = time.Duration(days)*24*time.Hour, nil
	}
	if err != nil || d <= 0 {
		return errors.New("give a length of time, such as 90m, 8h or 7d")
	}
	*s = Span(d)
	return nil
}
