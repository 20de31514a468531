package accessview

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states/hba"
)

// Attempts shows what each node would do with a connection.
func Attempts(w io.Writer, attempts []protocol.Attempt) error {
	out := lines{tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)}
	for _, a := range attempts {
		verdict := map[hba.Verdict]string{
			hba.Admitted: a.Login + " can try to log in, by " + string(a.Method), hba.Refused: a.Login + " is refused", hba.Unknown: "unknown for " + a.Login,
		}[a.Verdict]
		out.add(strings.TrimSuffix(a.Cluster+"/"+a.Node, "/") + ": " + verdict)
		if a.Rule != "" {
			out.add(fmt.Sprintf("  %s:%d: %s", a.File, a.Line, a.Rule))
		}
		for _, reason := range a.Reasons {
			out.add("  - " + reason)
		}
		for _, note := range a.Notes {
			out.add("  note: " + note)
		}
	}
	return out.Flush()
}

// fromText is one line, such as "from the socket (peer); not 10.0.0.5/32; 10.0.0.0/8 with TLS (scram-sha-256)".
func fromText(from *protocol.ConnectsFrom) string {
	var parts []string
	for _, line := range from.Lines {
		where := cmp.Or(map[string]string{"": "the socket", "all": "any address"}[line.Address], line.Address) + map[hba.Type]string{
			hba.HostSSL: " with TLS", hba.HostNoSSL: " without TLS", hba.HostGSSEnc: " with GSS encryption", hba.HostNoGSSEnc: " without GSS encryption",
		}[line.Type]
		if line.Method == hba.Reject {
			parts = append(parts, "not "+where)
		} else if line.Method != "" {
			parts = append(parts, fmt.Sprintf("%s (%s)", where, line.Method))
		}
	}
	if from.Unknown != "" {
		parts = append(parts, "unknown: "+from.Unknown)
	}
	return "from: " + cmp.Or(strings.Join(parts, "; "), "nowhere, because no line of pg_hba.conf admits it")
}
