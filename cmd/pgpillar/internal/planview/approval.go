package planview

import (
	"io"
	"strings"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// Approval prints what an approver needs beside the plan: what the pillar now says, who wrote it, and who must agree.
func Approval(w io.Writer, approval protocol.Approval) error {
	p := &page{}
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			p.Printf("\n%s\n  %s", title, strings.Join(cleaned(lines), "\n  "))
		}
	}
	section("Changes to the pillar:", approval.Changes)
	section("Authors:", approval.Authors)
	var seats []string
	for _, seat := range approval.Seats {
		seats = append(seats, seat.String())
	}
	section("Approvals needed:", seats)
	if approval.Content != "" {
		p.Printf("\nContent: %s", approval.Content)
	}
	return p.Flush(w)
}

func cleaned(lines []string) []string {
	clean := make([]string, len(lines))
	for i, line := range lines {
		clean[i] = screen.Clean(line)
	}
	return clean
}
