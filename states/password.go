package states

import "github.com/pgpillar/pgpillar/pkg/secret"

func (p *planner) planPassword(address Address, want *Password) {
	if want == nil {
		return
	}
	if !want.None && want.Verifier.IsZero() && !p.DryRun {
		p.problem(address, "its password was not resolved, and is left as it is")
		return
	}
	if lacks := "the administrator " + quote(p.server.Admin) + " lacks SUPERUSER: "; !p.admin().Superuser {
		p.warnings[lacks+"the server may log the verifiers that are set"] = true
		if !p.server.ReadsVerifiers {
			p.warnings[lacks+"a password that was changed by hand goes unnoticed"] = true
		}
	}
	if p.passwordIsRight(address, *want) || !p.mayAlterRole(address) {
		return
	}
	alter := "ALTER ROLE " + quote(address.Name) + " PASSWORD "
	if want.None {
		if p.closes(p.desired.Roles[address.Name]) || p.mayTake(address, "remove its password") {
			p.addBatch(settingPasswords, Confidential, newStep(address, Removes, "password", alter+"NULL", LosesAccess).statement())
		}
		return
	}
	effect := Adds
	if _, has := p.passwords[address.Name]; has {
		effect = Alters
	}
	step := newStep(address, effect, "password", alter+literal(secret.Mask))
	p.addBatch(settingPasswords, Confidential, step.statement(alter+literal(want.Verifier.Reveal())))
}

func (p *planner) passwordIsRight(address Address, want Password) bool {
	stored, has := p.passwords[address.Name]
	switch {
	case p.created[address]:
		return want.None
	case !p.server.ReadsVerifiers:
		return p.LastSet != nil && p.LastSet(address.Name, want)
	case want.None:
		return !has
	case want.Verifier.IsZero():
		return !stored.verifier.IsZero()
	}
	return want.Verifier.Equal(stored.verifier)
}
