package fleet

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/cases"

	"github.com/pgpillar/pgpillar/master/internal/form"
)

// Envs lists dev, the clusters' envs and those under `environments`, sorted.
func (f *Fleet) Envs() []string {
	envs := map[string]bool{Dev: true}
	for env := range f.Environments {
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
		env := readEnvironment(v, seats)
		f.Environments[v.Key] = env
		f.needsApprovals = f.needsApprovals || len(env.Approvals)+len(env.Revocations) > 0
		for _, cluster := range byEnv[fold(v.Key)] {
			if cluster.Env == v.Key {
				cluster.Approvals = env.Approvals
				f.clusters[cluster.Name] = cluster
			} else if strings.EqualFold(cluster.Env, v.Key) {
				v.Errorf("cluster %q has env %q, which differs only in case and so escapes these rules; use one spelling", cluster.Name, cluster.Env)
			}
		}
		if len(env.Approvals) > 0 && !envs[v.Key] {
			v.Warnf("no cluster has this env, so its approvals guard nothing; %s", form.Suggest(v.Key, slices.Collect(maps.Keys(envs)), "check the clusters' `env` keys"))
		}
	}
}

// Environment is what an env asks of each change.
type Environment struct {
	// Approvals are seats. Revocations take their place for a change that only removes access, unless they are nil.
	Approvals, Revocations []string
	// Ticket is nil if none is needed.
	Ticket *regexp.Regexp
}

func readEnvironment(v form.Value, seats []string) (env Environment) {
	v.Read(form.Fields{
		"approvals":   func(v form.Value) { env.Approvals = readSeats(v, seats) },
		"revocations": func(v form.Value) { env.Revocations = append([]string{}, readSeats(v, seats)...) },
		"ticket": func(v form.Value) {
			var err error
			if env.Ticket, err = regexp.Compile(v.Word()); err != nil {
				v.Errorf("%v", err)
			} else if env.Ticket.MatchString("") {
				v.Errorf("this also matches a message with no ticket; write a pattern such as '[A-Z]+-[0-9]+'")
			}
		},
	})
	return env
}

// readSeats gives a group that is named twice two seats.
func readSeats(v form.Value, seats []string) (named []string) {
	for _, item := range v.Items() {
		seat := item.Word()
		if seat != "" && !slices.Contains(seats, seat) {
			item.Errorf("%q is neither champion nor a group under approvers; %s", seat, form.Suggest(seat, seats, "add it there"))
		} else if seat == Champion && slices.Contains(named, Champion) {
			item.Errorf("champion can be named once; for a second opinion, add a group")
		}
		named = append(named, seat)
	}
	return named
}

// findGaps takes the clusters' entries, and whether the file has the key `environments`.
func (f *Fleet) findGaps(entries []form.Value, listsEnvs bool) error {
	others := slices.DeleteFunc(f.Envs(), func(env string) bool { return env == Dev })
	listed := append(slices.Sorted(maps.Keys(f.Environments)), Dev)
	var gaps []error
	for _, v := range entries {
		env := f.clusters[v.Key].Env
		_, known := f.Environments[env]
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
