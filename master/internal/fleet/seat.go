package fleet

import (
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
)

// Approver is a name under approvers, or among a team's champions.
type Approver struct {
	Name string
	// Seat is the group, or Champion.
	Seat string
	at   form.Value
}

// Warning is about the line that names the approver.
func (a Approver) Warning(format string, args ...any) *pillar.Error {
	return a.at.Fault(format, args...)
}

// readApprovers reads the names that may fill a seat.
func (f *Fleet) readApprovers(v form.Value, seat string) []string {
	return form.List(func(v form.Value) string {
		name := v.Word()
		f.approvers = append(f.approvers, Approver{name, seat, v})
		return name
	})(v)
}

// NeededApprovers lists, in the order of the file, those whose seat some env asks for. Platform approves the rules.
func (f *Fleet) NeededApprovers() []Approver {
	var needed []string
	for _, env := range f.Environments {
		needed = slices.Concat(needed, env.Approvals, env.Revocations)
	}
	return slices.DeleteFunc(slices.Clone(f.approvers), func(a Approver) bool {
		return !slices.Contains(needed, a.Seat) && (a.Seat != Platform || !f.needsApprovals)
	})
}
