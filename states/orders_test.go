package states

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func minute(n int) time.Time { return time.Date(2030, 1, 1, 0, n, 0, 0, time.UTC) }

func TestTheLaterOrderCountsInWhicheverCopyItIs(t *testing.T) {
	app := Address{Type: TypeUser, Name: "app"}
	held := Orders{Holds: []Hold{{Address: app, Since: minute(1), Until: minute(60)}}, Suspension: Suspension{Active: true, Since: minute(1), Until: minute(30)}}
	lifted := Orders{Holds: []Hold{{Address: app, Since: minute(2), Until: minute(2)}}}
	one, other := held.Merge(lifted, minute(3)), lifted.Merge(held, minute(3))
	if !reflect.DeepEqual(one, other) || len(one.ActiveAt(minute(3)).Holds) > 0 {
		t.Errorf("merged one way they are %+v, and the other %+v", one, other)
	}
	for now, want := range map[time.Time]time.Time{minute(29): minute(30), minute(30): minute(60), minute(60): {}} {
		if got, active := held.Resumes(now), held.ActiveAt(now).Suspension.Active; !got.Equal(want) || active != now.Before(minute(30)) {
			t.Errorf("at %s the suspension is %t, and the next end is %s", now, active, got)
		}
	}
}

func TestANewOrderOutranksOneFromAClockThatIsAhead(t *testing.T) {
	orders := Orders{Locks: []Lock{{User: "kim", Since: minute(10)}}}
	if behind, later := orders.NextSince(minute(5)), orders.NextSince(minute(11)); !behind.After(minute(10)) || !later.Equal(minute(11)) {
		t.Errorf("got %s and %s", behind, later)
	}
}

func TestOnlyAnOrderThatGivesAccessTakesAnApply(t *testing.T) {
	running, revoked := Lease{User: "kim", Role: "a", Since: minute(1), Expires: minute(60)}, Lease{User: "kim", Role: "b", Since: minute(2), Expires: minute(2)}
	for name, c := range map[string]struct {
		orders Orders
		user   string
		want   bool
	}{
		"none":                            {Orders{}, "", false},
		"a lease":                         {Orders{Leases: []Lease{running}}, "kim", true},
		"another's lease":                 {Orders{Leases: []Lease{running}}, "lee", false},
		"a revoke beside a running lease": {Orders{Leases: []Lease{running, revoked}}, "kim", false},
		"a lock after a lease":            {Orders{Leases: []Lease{running}, Locks: []Lock{{User: "kim", Since: minute(3)}}}, "kim", false},
		"an unlock":                       {Orders{Locks: []Lock{{User: "kim", Since: minute(3), Lifted: true}}}, "kim", true},
		"a resume":                        {Orders{Suspension: Suspension{Since: minute(1)}}, "", true},
		"a hold after a resume":           {Orders{Suspension: Suspension{Since: minute(1)}, Holds: []Hold{{Since: minute(2), Until: minute(9)}}}, "", false},
	} {
		if got := c.orders.LastGives(c.user, minute(5)); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAHoldNamesADeclaredResource(t *testing.T) {
	desired := Desired{
		Roles:     map[string]Role{"crm.app": {Login: true}, "readers": {}, "gone": {Login: true, Ensure: Disabled}},
		Databases: map[string]Database{"crm": {DatabaseObjects: DatabaseObjects{Schemas: map[string]Schema{"people": {}}}}},
	}
	for typed, want := range map[string]string{
		"user.crm.app":      "user.crm.app",
		"schema.crm.people": "schema.crm.people",
		"user.crm.ap":       `did you mean "user.crm.app"?`,
		"readers":           `did you mean "group.readers"?`,
		"user.readers":      `did you mean "group.readers"?`,
		"user.gone":         "a hold never delays that",
	} {
		address, err := desired.Holdable(typed)
		got := address.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, want) || (err == nil) != (typed == want) {
			t.Errorf("%s: got %s", typed, got)
		}
	}
}
