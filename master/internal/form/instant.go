package form

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// instantForm splits the day, the time and the zone.
var instantForm = regexp.MustCompile(`^(.*?\d)(?:(?:T|\s+)(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?))?\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$`)

// Instant reads a date, which means its midnight, or a date and a time. It is
// in UTC unless it has an offset. Forms that countries read differently, such
// as 01/02/2030 and the zone IST, are refused.
func (v Value) Instant() time.Time {
	text, ok := v.scalarOf("a date such as 2030-01-31", func() scalarForm { return scalarForm{anyText: true} })
	if !ok {
		return time.Time{}
	}
	instant, ok := parseInstant(strings.ToUpper(strings.TrimSpace(text)))
	// The zero time stands for "never", so no date may come near it.
	if !ok || instant.Year() < 1900 || instant.Year() > 9999 {
		v.Errorf("%.100q is not a date, or is ambiguous; write YYYY-MM-DD or 2030-01-31T18:00:00Z, with any zone as an offset such as +02:00", text)
		return time.Time{}
	}
	return instant
}

func parseInstant(text string) (time.Time, bool) {
	// A bare day goes first, since the end of 2030-01-31 also reads as an offset.
	if day, ok := parseAny(text, dayLayouts()...); ok {
		return day, true
	}
	parts := instantForm.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, false
	}
	day, dayOK := parseAny(parts[1], dayLayouts()...)
	clock, clockOK := parseAny(cmp.Or(parts[2], "0:00"), "15:04", "15:04:05")
	zone, zoneOK := parseAny(cmp.Or(parts[3], "Z"), "Z07:00", "Z0700", "Z07", "MST")
	instant := time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone.Location())
	// PostgreSQL keeps microseconds, and anything finer would differ for ever.
	return instant.UTC().Truncate(time.Microsecond), dayOK && clockOK && zoneOK
}

func dayLayouts() []string {
	return []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "Jan 2, 2006", "January 2, 2006"}
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if parsed, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}
