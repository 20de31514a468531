package compile

import (
	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
)

// Schema describes one SLS file. Top-level keys other than ours are free data.
func Schema() *form.Schema {
	state := form.Describe(form.Document{Fragment: true, Read: func(report form.Report, state *pillar.Node) {
		// The report has the faults that matter here.
		_, _ = cluster(&pillar.Node{Kind: pillar.Map, Entries: []pillar.Entry{{Key: rootKey, Value: state}}}, report)
	}})
	return &form.Schema{Properties: map[string]*form.Schema{rootKey: state}}
}
