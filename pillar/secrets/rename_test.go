package secrets_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// renameRequest renames old, whose secret is at from, to new.
func renameRequest(from, to string) secrets.Request {
	return secrets.Request{
		Refs: map[string]pillar.Secret{"new": generatedRef(to)}, Generate: true,
		Logins:  func(user string) []string { return []string{user + "_a", user + "_b"} },
		Renamed: map[string]secrets.Rename{"new": {Path: from, Names: map[string]string{"old": "new", "old_a": "new_a", "old_b": "new_b"}}},
	}
}

func TestASecretAndItsRotationFollowARename(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	resolver := secretsAt(t, v.Address, v.Token)
	for from, to := range map[string]string{"secret/old": "secret/new", "secret/own": "secret/own"} {
		v.Put(from, vaultData{"username": "old_b", "password": "live", "port": "5432"})
		v.Put(from+"/rotation", vaultData{"user": "old", "step": "pending", "from": "old_b", "to": "old_a", "password": "next", "cutoffs": vaultData{"old_a": "2020-01-01T00:00:00Z"}})
		request, before := renameRequest(from, to), v.Get(to)
		for _, request.Generate = range []bool{false, true, true} {
			_, rotations, err := resolver.ResolveRotations(t.Context(), request)
			if err != nil {
				t.Fatal(err)
			}
			if r := rotations["new"]; r.Login != "new_b" || r.Password.Reveal() != "live" {
				t.Errorf("%s has the login %s, or another password", to, r.Login)
			}
			if !request.Generate && !cmp.Equal(v.Get(to), before) {
				t.Errorf("a plan wrote to %s", to)
			}
		}
		if diff := cmp.Diff(vaultData{"username": "new_b", "password": "live", "port": "5432"}, v.Get(to)); diff != "" {
			t.Error(diff)
		}
		request.Renamed = nil
		_, rotations, err := resolver.ResolveRotations(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		if r := rotations["new"]; r.Step != secrets.RotationPending || r.To != "new_a" || r.Pending.Reveal() != "next" || r.Cutoffs["new_a"].Year() != 2020 {
			t.Errorf("the record at %s is %+v", to, r.RotationRecord)
		}
	}
}

func TestARenameDoesNotPutOffARotation(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	resolver := secretsAt(t, v.Address, v.Token)
	published := func(request secrets.Request) time.Time {
		_, rotations, err := resolver.ResolveRotations(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		return rotations["new"].Published
	}
	first := published(secrets.Request{Refs: map[string]pillar.Secret{"new": generatedRef("secret/app")}})
	request, ref := renameRequest("secret/app", "secret/new"), generatedRef("secret/new")
	ref.Schedule.Every = time.Hour
	request.Refs["new"] = ref
	published(request)
	if request.Renamed = nil; !published(request).Equal(first) {
		t.Errorf("the password counts from %s, and not from %s", published(request), first)
	}
}

func TestARenameWritesOverNothingButARetiredPassword(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	resolver := secretsAt(t, v.Address, v.Token)
	v.Put("secret/taken", vaultData{"username": "new", "password": "retired"})
	v.Put("secret/taken/rotation", vaultData{"user": "new", "step": "pending", "from": "new", "to": "new", "password": "retired too"})
	v.Put("secret/foreign", vaultData{"username": "kim", "password": "hers"})
	broken := renameRequest("secret/app", "secret/new")
	broken.Refs["other"] = vaultRef("secret/nothing")
	for want, request := range map[string]secrets.Request{
		"holds another secret": renameRequest("secret/app", "secret/taken"),
		"is gone from Vault":   renameRequest("secret/nothing", "secret/new"),
		"of another user":      renameRequest("secret/foreign", "secret/new"),
		"there is no secret":   broken,
	} {
		if _, _, err := resolver.ResolveRotations(t.Context(), request); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if v.Get("secret/new") != nil || v.Get("secret/taken")["password"] != "retired" {
			t.Fatalf("Vault was changed despite %q", want)
		}
	}

	back := renameRequest("secret/app", "secret/taken")
	back.Replace = []string{"new"}
	if _, _, err := resolver.ResolveRotations(t.Context(), back); err != nil {
		t.Fatal(err)
	}
	if record := v.Get("secret/taken/rotation"); v.Get("secret/taken")["password"] != "pw" || record["step"] != "done" || record["password"] != nil {
		t.Errorf("the secret is %v, and its record %v", v.Get("secret/taken"), record)
	}
}
