package trail_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/audit"
)

// smallFleet is a master's start, and three releases of each of the clusters a, b and c.
func smallFleet() []audit.Event {
	var all []audit.Event
	links := map[string]audit.Link{}
	add := func(source, chain string, kind audit.Type, cluster string) {
		events := []audit.Event{audit.New(source, kind, "", audit.Data{Cluster: cluster})}
		links[source] = must(audit.Extend(links[source], chain, events))
		all = append(all, events...)
	}
	add(audit.MasterSource, "master-one", audit.MasterActive, "")
	for range 3 {
		for _, cluster := range []string{"a", "b", "c"} {
			add(audit.MasterSource, "master-one", audit.ReleaseIssued, cluster)
			add(audit.ClusterSource(cluster), "ledger-one", audit.ReleaseApplied, cluster)
		}
	}
	return all
}

func TestAnExportSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	a := audit.ClusterSource("a")
	for name, c := range map[string]struct {
		drop func(audit.Event) bool
		want []string
	}{
		"everything":                {func(audit.Event) bool { return false }, nil},
		"one cluster":               {func(e audit.Event) bool { return e.Data.Cluster != "a" }, []string{"unchecked " + audit.MasterSource}},
		"two clusters":              {func(e audit.Event) bool { return e.Data.Cluster < "b" }, []string{"unchecked " + audit.MasterSource}},
		"one cluster with a gap":    {func(e audit.Event) bool { return e.Data.Cluster != "a" || e.Source == a && e.Number == 2 }, []string{"missing " + a, "unchecked " + audit.MasterSource}},
		"all but a cluster's own":   {func(e audit.Event) bool { return e.Source == a }, []string{"unchecked " + a}},
		"all but those about it":    {func(e audit.Event) bool { return e.Data.Cluster == "a" }, []string{"missing " + audit.MasterSource}},
		"all but one of the master": {func(e audit.Event) bool { return e.Source == audit.MasterSource && e.Number == 4 }, []string{"missing " + audit.MasterSource}},
	} {
		var text bytes.Buffer
		for _, event := range slices.DeleteFunc(smallFleet(), c.drop) {
			text.Write(append(must(json.Marshal(event)), '\n'))
		}
		v := must(trail.VerifyExport(&text))
		var got []string
		for _, finding := range v.Findings {
			got = append(got, string(finding.Kind)+" "+finding.Source)
		}
		if !slices.Equal(slices.Compact(got), c.want) || len(v.NotChecked) == 0 {
			t.Errorf("%s gives %q, want %q; not checked: %q", name, got, c.want, v.NotChecked)
		}
	}
}
