package policy_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp/armor"

	"github.com/pgpillar/pgpillar/master/internal/secretuse"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestWithNoMasterBothUsersOfASecretAreDenied(t *testing.T) {
	t.Parallel()
	const apart = "users: {a: {password: {{ '%s' if grains.env == 'prod' else '%s' }} }}"
	for _, cluster := range []string{"prod", "dev"} {
		expect(t, plainFleet+"-- app.sls --\npgpillar:\n  ", cluster, map[string]string{
			"users: {a: {password: {vault: secret/a}}}":                                              "shared_secrets user.a",
			fmt.Sprintf(apart, "{generate: true}", "{vault: /secret/pdb/prod/a/}"):                   "shared_secrets user.a",
			fmt.Sprintf(apart, "{generate: true, key: k}", "{vault: secret/pdb/prod/a/rotation}"):    "shared_secrets user.a",
			"users: {a: {password: {vault: secret/a, key: '{{ grains.env }}'}}}":                     "",
			"users: {a: {password: &same {vault: 'secret/{{ grains.env }}'}}, b: {password: *same}}": "",
		})
	}
}

// rearmored has another header, and a marker packet before the same packets.
func rearmored(t *testing.T, block string) string {
	t.Helper()
	decoded, err := armor.Decode(strings.NewReader(block))
	if err != nil {
		t.Fatal(err)
	}
	var text bytes.Buffer
	w, _ := armor.Encode(&text, decoded.Type, map[string]string{"Comment": "mine"})
	if _, err := io.Copy(w, io.MultiReader(strings.NewReader("\xca\x03PGP"), decoded.Body)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestAPGPBlockIsKnownInAnyDisguise(t *testing.T) {
	t.Parallel()
	key := testbed.NewGPGKey(t, "cv25519")
	block := func(name, text string) string {
		return fmt.Sprintf("-- %s.sls --\n#!yaml|gpg\npgpillar: {users: {%[1]s: {password: %q}}}\n", name, text)
	}
	one, other := key.Encrypt("one"), key.Encrypt("other")
	expect(t, plainFleet+"-- top.sls --\nbase: {prod: [a], dev: [b]}\n"+block("a", one), "dev", map[string]string{
		block("b", strings.TrimSpace(one)): "shared_secrets user.b",
		block("b", rearmored(t, one)):      "shared_secrets user.b",
		block("b", "x"+other+one):          "shared_secrets user.b",
		block("b", other):                  "",
	})
}

// pages stands in for the master's store.
type pages map[string]secretuse.Page

func (p pages) All() []secretuse.Page { return slices.Collect(maps.Values(p)) }

func (p pages) Get(name string) (secretuse.Page, bool) {
	page, found := p[name]
	return page, found
}

func (p pages) Put(_ context.Context, name string, page secretuse.Page) error {
	p[name] = page
	return nil
}

func (p pages) Delete(_ context.Context, name string) error {
	delete(p, name)
	return nil
}

// Each step is a commit, written as CLUSTER:USER for each user of one secret, and the users that are then denied.
// A cluster that is not denied is released, unless it is marked with a ? as waiting for approval.
func TestTheMasterDeniesWhoeverCameToASecretLater(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string][]string{
		"a copy in another env":            {"p1:shop_a =", "p1:shop_a d1:shop_a = d1:shop_a", "p1:shop_a d1:shop_a p2:shop_a = d1:shop_a"},
		"dev can be first":                 {"d1:shop_a =", "p1:shop_a d1:shop_a = p1:shop_a"},
		"a copy by another team":           {"p1:shop_a =", "p1:shop_a p1:hr_a p2:hr_b = p1:hr_a p2:hr_b", "p1:shop_a p2:nobodys = p2:nobodys"},
		"a move":                           {"p1:shop_a =", "=", "d1:shop_a = d1:shop_a", "p1:shop_a d1:shop_a = d1:shop_a"},
		"a rename within the team":         {"p1:shop_a =", "p1:shop_b d1:shop_a = d1:shop_a"},
		"both at once":                     {"p1:shop_a d1:shop_a = p1:shop_a d1:shop_a", "p1:shop_a ="},
		"a copy of a change that waits":    {"?p1:shop_a =", "?p1:shop_a d1:shop_a = d1:shop_a", "p1:shop_a d1:shop_a = d1:shop_a"},
		"a change that was taken back":     {"?p1:shop_a =", "d1:hr_a =", "p1:shop_a d1:hr_a = p1:shop_a"},
		"a cluster that moves to prod":     {"d1:shop_a d2:shop_a =", "d1:shop_a d2:shop_a d2=prod = d2:shop_a"},
		"an env that is renamed":           {"p1:shop_a p2:shop_a =", "p1:shop_a p2:shop_a p1=live p2=live =", "p1:shop_a d2:shop_a p1=live p2=live d2=live ="},
		"an observed cluster gets no copy": {"p1:shop_a =", "p1:shop_a d1:shop_a d1=dev,mode:_observe = d1:shop_a"},
	} {
		table := pages{}
		for i, step := range steps {
			commit, want, _ := strings.Cut(" "+step, " =")
			// Each step opens the registry anew, as after a restart.
			if got := releaseAll(t, secretuse.Open(table), commit); got != strings.TrimSpace(want) {
				t.Errorf("%s, step %d: denied are %q, want %q", name, i+1, got, want)
			}
		}
	}
}

func releaseAll(t *testing.T, registry *secretuse.Registry, commit string) string {
	t.Helper()
	clusters := []string{"p1", "p2", "d1", "d2"}
	envs, users := map[string]string{"p1": "prod", "p2": "prod", "d1": "dev", "d2": "dev"}, map[string]string{}
	for word := range strings.FieldsSeq(commit) {
		if cluster, env, is := strings.Cut(word, "="); is {
			envs[cluster] = strings.ReplaceAll(env, "_", " ")
		} else if cluster, user, is := strings.Cut(strings.TrimPrefix(word, "?"), ":"); is {
			users[cluster] += user + ": {password: {vault: secret/one}}, "
		}
	}
	archive := "-- top.sls --\nbase: {p1: [p1], p2: [p2], d1: [d1], d2: [d2]}\n"
	fleetFile := "-- fleet.yaml --\nteams: {shop: {names: shop_*}, hr: {names: hr_*}}\nclusters:\n"
	for _, cluster := range clusters {
		archive += fmt.Sprintf("-- %s.sls --\npgpillar: {users: {%s}}\n", cluster, users[cluster])
		fleetFile += fmt.Sprintf("  %s: {env: %s}\n", cluster, envs[cluster])
	}
	archive += fleetFile + config + "policies: {builtin.team_access: {level: disabled}}"
	var denied []string
	for _, cluster := range clusters {
		denied = append(denied, releaseOne(t, registry, archive, cluster, strings.Contains(commit, "?"+cluster))...)
	}
	return strings.Join(slices.Compact(denied), " ")
}

func releaseOne(t *testing.T, registry *secretuse.Registry, archive, cluster string, waits bool) (denied []string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	d, err := docket(t, archive, cluster)
	must(err)
	d.Secrets = registry
	review, err := d.Evaluate(t.Context(), nil)
	must(err)
	for _, f := range review.Findings {
		if f.Blocks() {
			denied = append(denied, cluster+":"+strings.TrimPrefix(f.Address, "user."))
		}
	}
	if denied == nil && !waits {
		must(registry.Record(t.Context(), cluster, d.Env(), d.SecretUses))
	}
	first, err := d.FirstUses(t.Context())
	must(err)
	must(registry.Reserve(t.Context(), cluster, first))
	return denied
}

func TestTheRegistryPagesManyUses(t *testing.T) {
	t.Parallel()
	table, uses := pages{}, make([]secretuse.Use, 4001)
	for i := range uses {
		uses[i] = secretuse.Use{ID: "id", User: fmt.Sprint(i)}
	}
	registry, ctx := secretuse.Open(table), t.Context()
	for _, err := range []error{
		registry.Record(ctx, "a", "prod", uses[:2500]), registry.Record(ctx, "a", "live", uses[2000:]),
		registry.Reserve(ctx, "a", uses), registry.Reserve(ctx, "a", uses[:1]),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, r := range []*secretuse.Registry{registry, secretuse.Open(table)} {
		env, had := r.Had("a")
		if env != "live" || len(had["id"]) != 4001 || len(r.Holders("id")) != 4001 || fmt.Sprint(r.Waiting("id")) != "map[a:[0]]" || len(table) != 4 {
			t.Errorf("env %s, %d uses, %d holders, waiting %v, %d pages", env, len(had["id"]), len(r.Holders("id")), r.Waiting("id"), len(table))
		}
	}
}
