package fleet

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/states"
)

const example = `
clusters:
  shop-prod: {env: prod, mode: Observe, wave: 2, grains: {region: eu}}
  shop-dev:
  hr.prod: {env: prod, grains: {region: us}}
  "odd [1]": {}
nodegroups:
  eu: G@region:eu
  listed: [shop-dev, hr.prod]
  worded: [shop-*, and, not, N@eu]
teams:
  shop: {files: "teams/shop/**", names: [shop, "shop_*"], vault: "secret/pdb/{cluster}/shop_*", champions: ann}
approvers: {sre: [bo]}
people:
  ann: {gitlab: ann, github: ann, signing_keys: keys/ann.asc}
environments:
  prod: {approvals: [champion, sre]}
  prdo: {approvals: sre}
salt: {pillar_roots: [./pillar/, .], pillar_merge_lists: "yes"}
`

func load(t *testing.T, files fstest.MapFS) *Fleet {
	t.Helper()
	f, err := Load(files)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func withFleet(text string) fstest.MapFS { return fstest.MapFS{FileName: {Data: []byte(text)}} }

func selected(f *Fleet, target string) string {
	clusters, err := f.Select(target)
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, cluster := range clusters {
		names = append(names, cluster.Name+":"+cluster.Env)
	}
	return strings.Join(names, " ")
}

func TestClustersGetTheirKeysOrTheDefaults(t *testing.T) {
	f := load(t, withFleet(example))
	prod, _ := f.Cluster("shop-prod")
	if prod.Mode != states.Observe || prod.Wave != 2 || prod.Grains.Get("region").Text != "eu" || !cmp.Equal(prod.Approvals, []string{"champion", "sre"}) {
		t.Errorf("shop-prod = %+v", prod)
	}
	if dev, _ := f.Cluster("shop-dev"); dev.Env != "dev" || dev.Mode != states.Enforce || dev.Wave != 1 || dev.Approvals != nil {
		t.Errorf("shop-dev = %+v", dev)
	}
	if options := f.Options(); !options.MergeLists || !cmp.Equal(options.Roots, []string{"pillar", "."}) || !f.Listed() {
		t.Errorf("options = %+v", options)
	}
}

func TestTargetsSelectClusters(t *testing.T) {
	f := load(t, withFleet(example))
	for target, want := range map[string]string{
		"shop-*":                  "shop-dev:dev shop-prod:prod",
		"G@env:prod and not N@eu": "hr.prod:prod",
		"N@listed":                "hr.prod:prod shop-dev:dev",
		"N@worded":                "shop-dev:dev",
		"odd [1]":                 "odd [1]:dev",
		"shop-prd":                `cluster "shop-prd" is not in fleet.yaml; did you mean "shop-prod"?`,
		"mail*":                   `target "mail*" matches no cluster in fleet.yaml`,
	} {
		if got := selected(f, target); got != want {
			t.Errorf("%s: got %s, want %s", target, got, want)
		}
	}
}

func TestOnlyWithoutTheFileIsAnyNameADevCluster(t *testing.T) {
	f := load(t, fstest.MapFS{})
	if got := selected(f, "any"); got != "any:dev" || f.Listed() || len(f.Clusters()) > 0 {
		t.Errorf("any: %s", got)
	}
	for _, target := range []string{"*", "a/b", "", "..", "a\x1bb", strings.Repeat("x", 129)} {
		if _, err := f.Select(target); err == nil {
			t.Errorf("%q was accepted", target)
		}
	}
	if _, err := load(t, withFleet("")).Cluster("any"); err == nil {
		t.Error("an empty fleet.yaml accepted a name")
	}
	for name, file := range map[string]*fstest.MapFile{"fleet.yml": {}, "Fleet.yaml": {}, FileName: {Mode: fs.ModeSymlink, Data: []byte("gone")}} {
		if _, err := Load(fstest.MapFS{name: file}); err == nil || !strings.HasPrefix(err.Error(), name+": ") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhatIsNotEnforcedIsSaid(t *testing.T) {
	want := []string{`fleet.yaml:18: environment "prdo": no cluster has this env`}
	warnings := load(t, withFleet(example)).Warnings
	if len(warnings) != len(want) {
		t.Fatal(warnings)
	}
	for i, warning := range warnings {
		if !strings.HasPrefix(warning.Error(), want[i]) {
			t.Errorf("got %v, want %s", warning, want[i])
		}
	}
}

func TestAllFaultsAreReportedAtOnce(t *testing.T) {
	_, err := Load(withFleet(`clusters:
  a: {mode: observ}
  b: {stage: prod}
  c/d: {}
  e: {env: Prod, grains: {env: dev}}
  f: {env: , wave: soon}
nodegroups: {loop: N@loop}
teams: {t: {file: x}}
environments: {prod: {approvals: sre}}
salt: {pillar_roots: {base: /srv/pillar}}
cluster: {}
`))
	want := []string{
		`2: cluster "a": mode: unknown mode "observ"; did you mean "observe"?`,
		`3: cluster "b": unknown key "stage"; the keys are env, grains, mode, wave`,
		`4: cluster "c/d": the name holds a slash`,
		`5: cluster "e": grains.env: the grains id and env`,
		`6: cluster "f": env: no value is given`,
		`6: cluster "f": wave: expected a whole number`,
		`7: nodegroups.loop: target`,
		`8: team "t": unknown key "file"; did you mean "files"?`,
		`9: environment "prod": approvals: "sre" is neither`,
		`9: environment "prod": cluster "e" has env "Prod"`,
		`10: salt.pillar_roots.base: "/srv/pillar" is outside`,
		`11: unknown key "cluster"; did you mean "clusters"?`,
	}
	if err == nil {
		t.Fatal("no error")
	}
	got := strings.Split(err.Error(), "\n")
	if len(got) != len(want) {
		t.Fatal(err)
	}
	for i := range got {
		if !strings.HasPrefix(got[i], "fleet.yaml:"+want[i]) {
			t.Errorf("got %s\nwant %s", got[i], want[i])
		}
	}
}
