package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/fake"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func newService(t *testing.T) (*fake.Master, *Service) {
	m := fake.NewMaster(t)
	return m, fake.Must(New(Config{Store: m.Store, Trail: m.Recorder}))
}

func TestAnApprovalHoldsForOneStateAndOneKey(t *testing.T) {
	m, s := newService(t)
	rules := fake.Input(t, "a", "clusters: {a: {}}\napprovers: {sre: [sam, kim]}", "").Rules
	decide := func() *Decision {
		return s.decide("a", rules, Change{Needs: []string{"sre"}, Commits: []Commit{{Authors: []string{"kim"}}}}, "content")
	}
	sam, kim, lee := m.AddOperator("sam", enrolment.RoleViewer), m.AddOperator("kim", enrolment.RoleViewer), m.AddOperator("lee", enrolment.RoleViewer)
	accept := func(name string, signed protocol.ApproveRequest) error {
		return s.Accept(t.Context(), Request{signed, fake.Operator(name)}, Subject{Key: "a", State: "one", Wanted: decide().Approval})
	}
	for want, err := range map[string]error{
		"is an author": accept("kim", kim("a", "content")), "can fill none": accept("lee", lee("a", "content")),
		"is stale": accept("sam", sam("a", "older")), "not signed with": accept("sam", lee("a", "content")),
	} {
		if !strings.Contains(fmt.Sprint(err), want) || decide().Granted() {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	m.Trail.Want(t, audit.Approved, audit.Approved, audit.Approved, audit.Approved)

	for name, end := range map[string]func() error{
		"the state changes and comes back": func() error { return errors.Join(s.Void(t.Context(), "a", "two"), s.Void(t.Context(), "a", "one")) },
		"the key is deleted":               func() error { return m.Store.Enrolments.Delete(t.Context(), "operator/sam") },
	} {
		if err := accept("sam", m.AddOperator("sam", enrolment.RoleViewer)("a", "content")); err != nil || !decide().Granted() {
			t.Fatalf("the approval does not count: %v", err)
		}
		if err := end(); err != nil || decide().Granted() {
			t.Errorf("%s, and the approval still counts (%v)", name, err)
		}
	}
}

func TestAnOverrideLiftsOnlyTheFindingsThatItSaw(t *testing.T) {
	m, s := newService(t)
	m.AddOperator("root", enrolment.RoleAdmin)
	review := func(users string, causes []*Proposal) *release.Review {
		r := fake.Must(fake.Input(t, "a", "clusters: {a: {env: prod}}", "pgpillar: {users: {"+users+"}}").Evaluate(t.Context(), nil))
		s.MarkOverridden(r, s.States(r.Candidate, nil), func(protocol.Finding) []*Proposal { return causes })
		return r
	}
	const boss = "boss: {superuser: yes}"
	by := func(name string) OverrideRequest {
		return OverrideRequest{protocol.OverrideRequest{Block: protocol.BlockPolicy, Name: "builtin.role_attributes"}, fake.Operator(name)}
	}
	wroteIt := []*Proposal{{Decision: &Decision{Approval: &protocol.Approval{}, commits: []Commit{{Authors: []string{"root"}}}}}}
	if s.CheckOverride(t.Context(), by("kim"), review(boss, nil), nil) == nil || s.CheckOverride(t.Context(), by("root"), review(boss, nil), wroteIt) == nil {
		t.Error("an outsider or the author may override")
	}
	if err := errors.Join(s.CheckOverride(t.Context(), by("root"), review(boss, nil), nil), s.Override(t.Context(), by("root"), review(boss, nil), nil)); err != nil {
		t.Fatal(err)
	}
	if review(boss, nil).Denied() || !review(boss, wroteIt).Denied() || !review(boss+", more: {}", nil).Denied() {
		t.Error("before its release, an override must hold for just that state, and not for its author")
	}
	if err := s.Spend(t.Context(), review(boss, nil), nil); err != nil || review(boss+", more: {}", nil).Denied() || !review("boss: {superuser: yes, createdb: yes}", nil).Denied() {
		t.Errorf("after its release, an override must hold while the resource is the same (%v)", err)
	}
}

func TestAVouchNamesOnlyCommitsThatOthersCanStillApprove(t *testing.T) {
	m, s := newService(t)
	vouches, waiting := Vouches{Approvals: s}, []*protocol.Approval{
		{Unattributed: []protocol.Unattributed{{Commit: "aaaaaaaa11"}}, Seats: []protocol.Seat{{Name: "platform", Eligible: []string{"pat", "paz"}}}},
		{Unattributed: []protocol.Unattributed{{Commit: "bbbbbbbb22"}}, Seats: []protocol.Seat{{Name: "platform", Eligible: []string{"pat"}}}},
	}
	add := func(prefix, author string, waiting []*protocol.Approval) string {
		line, _ := vouches.Add(t.Context(), OverrideRequest{protocol.OverrideRequest{Commit: prefix}, fake.Operator("pat")}, author, waiting)
		return line
	}
	got := []string{add("c", "kim", waiting), add("b", "kim", waiting), add("a", "paz", waiting), add("AA", "kim", waiting), add("aa", "lee", nil), add("aaaaaaa", "lee", nil)}
	if want := []string{"", "", "", "kim now counts as an author of aaaaaaaa", "", "lee now counts as an author of aaaaaaaa"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if all := m.Store.Vouches.All(); fmt.Sprint(all) != "[{aaaaaaaa11 [kim lee] [pat pat]}]" {
		t.Errorf("the store has %v", all)
	}
}
