package form

import (
	"strconv"
	"strings"
	"time"
)

// Duration reads a length of time such as 90s, 1h30m or 30d.
func (v Value) Duration() time.Duration {
	const want = "a length of time with its unit, such as 90s, 15m, 8h or 30d"
	text, ok := v.scalarOf(want, func() scalarForm { return durationForm(want) })
	if !ok {
		return 0
	}
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Duration(days) * 24 * time.Hour
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		v.Errorf("expected %s", want)
	}
	return d
}
