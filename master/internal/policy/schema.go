package policy

import (
	"maps"
	"regexp"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
)

// Schema describes policy.yaml. It knows the built-in rules and their parameters. Any other name may be a policy of the repository.
func Schema() *form.Schema {
	const section = "policies"
	noFleet := &fleet.Fleet{}
	names := slices.Sorted(maps.Keys(builtins(noFleet)))
	schema := form.Describe(form.Document{
		Names: map[string][]string{section: names},
		Read: func(report form.Report, root *pillar.Node) {
			s := &Set{fleet: noFleet, policies: builtins(noFleet)}
			s.policies[form.AnyName] = &policy{}
			_ = s.readTree(root, report) // The report has the faults that matter here.
		},
	})
	schema.Properties[section].PropertyNames = &form.Schema{AnyOf: []*form.Schema{
		{Enum: names},
		{Not: &form.Schema{Pattern: "^" + regexp.QuoteMeta(builtinRoot+".")}},
	}}
	return schema
}
