package fleet

import (
	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
)

// Schema describes a fleet file.
func Schema() *form.Schema {
	return form.Describe(form.Document{Read: func(report form.Report, root *pillar.Node) {
		_, _ = read("", nil, root, report) // The report has the faults that matter here.
	}})
}
