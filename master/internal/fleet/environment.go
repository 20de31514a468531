package fleet

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/cases"

	"github.com/pgpillar/pgpillar/master/internal/form"
)

// Envs lists dev, the clusters' envs and those under `environments`, sorted.
func (f *Fleet) Envs() []string {
	envs := map[string]bool{Dev: true}
	for env := range f.Approvals {
		envs[env] = true
	}
	for _, cluster := range f.clusters {
		envs[cluster.Env] = true
	}
	return slices.Sorted(maps.Keys(envs))
}

// Gaps names each cluster that would escape the rules of its env, or is nil. Nothing is released
// under a fleet with gaps. It still opens, since the current release may have come from it.
func (f *Fleet) Gaps() error { return f.gaps }

// environments gives each cluster the approvals of its env. It comes after the clusters and the approvers.
func (f *Fleet) environments(declared []form.Value) {
	seats := append(slices.Sorted(maps.Keys(f.Approvers)), Champion, Platform)
	envs, byEnv, fold := map[string]bool{}, map[string][]Cluster{}, cases.Fold().String
	for _, cluster := range f.clusters {
		folded := fold(cluster.Env)
		envs[cluster.Env], byEnv[folded] = true, append(byEnv[folded], cluster)
	}
	for _, v := range declared {
		approvals := approvalsOf(v, seats)
		f.Approvals[v.Key] = approvals
		f.needsApprovals = f.needsApprovals || len(approvals) > 0
		for _, cluster := range byEnv[fold(v.Key)] {
			if cluster.Env == v.Key {
				cluster.Approvals = approvals
				f.clusters[cluster.Name] = cluster
			} else if strings.EqualFold(cluster.Env, v.Key) {
				v.Errorf("cluster %q has env %q, which differs only in case and so escapes these rules; use one spelling", cluster.Name, cluster.Env)
			}
		}
		if len(approvals) > 0 && !envs[v.Key] {
			v.Warnf("no cluster has this env, so its approvals guard nothing; %s", form.Suggest(v.Key, slices.Collect(maps.Keys(envs)), "check the clusters' `env` keys"))
		}
	}
}

func approvalsOf(v form.Value, seats []string) (approvals []string) {
	// A group that is named twice has two seats.
	v.Read(form.Fields{"approvals": func(v form.Value) {
		for _, item := range v.Items() {
			seat := item.Word()
			if seat != "" && !slices.Contains(seats, seat) {
				item.Errorf("%q is neither champion nor a group under approvers; %s", seat, form.Suggest(seat, seats, "add it there"))
			} else if seat == Champion && slices.Contains(approvals, Champion) {
				item.Errorf("champion can be named once; for a second opinion, add a group")
			}
			approvals = append(approvals, seat)
		}
	}})
	return approvals
}

// findGaps takes the clusters' entries, and whether the file has the key `environments`.
func (f *Fleet) findGaps(entries []form.Value, listsEnvs bool) error {
	others := slices.DeleteFunc(f.Envs(), func(env string) bool { return env == Dev })
	listed := append(slices.Sorted(maps.Keys(f.Approvals)), Dev)
	var gaps []error
	for _, v := range entries {
		env := f.clusters[v.Key].Env
		_, known := f.Approvals[env]
		switch {
		case !v.Has("env") && len(others) > 0:
			gaps = append(gaps, v.Fault("it has no env, and would escape the rules of env %q; add `env: NAME`, also for dev", others[0]))
		case listsEnvs && !known && env != Dev:
			advice := form.Suggest(env, listed, "add it there, with {} if that is meant")
			gaps = append(gaps, v.At("env").Fault("%q is not listed under environments, so it would need no approval; %s", env, advice))
		}
	}
	return firstFaults(f.file, errors.Join(gaps...))
}
