package journal

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheReserveGivesTheStreamWhatItLacks(t *testing.T) {
	held := []Entry{{Position: 5, Subject: "a"}, {Position: 6, Subject: "b"}}
	for end, want := range map[uint64]string{2: "3gap 4gap 5a 6b", 4: "5a 6b", 5: "6b", 6: "", 9: ""} {
		var got []string
		for _, entry := range lacking(held, end, Entry{Subject: "gap"}) {
			got = append(got, fmt.Sprint(entry.Position, entry.Subject))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("a stream that ends at %d gets %q, want %q", end, got, want)
		}
	}
}
