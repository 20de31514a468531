package states

import "fmt"

func (p *planner) admin() roleRow { return p.roles[p.server.Admin] }

// may tells whether the administrator has a right, and reports a problem if not. A superuser has every right.
func (p *planner) may(address Address, has bool, format string, args ...any) bool {
	if has || p.admin().Superuser {
		return true
	}
	p.problem(address, "the administrator %q lacks %s", p.server.Admin, fmt.Sprintf(format, args...))
	return false
}

// mayActAs checks the right to change, or grant on, what role owns.
func (p *planner) mayActAs(address Address, role string) bool {
	return p.may(address, p.roles[role].Inherited, "the privileges of role %q%s", role, p.howToJoin(role))
}

// mayBecome checks the right to give role an object, or to revoke in its name.
func (p *planner) mayBecome(address Address, role string) bool {
	return p.may(address, p.roles[role].Assumable, "the right to SET ROLE %q%s", role, p.howToJoin(role))
}

// howToJoin ends a message. The pillar cannot give the membership, because the administrator is protected.
func (p *planner) howToJoin(role string) string {
	if p.admin().Superuser || p.roles[role].Superuser || PredefinedRole(role) {
		return ""
	}
	return "; once the role exists, run GRANT " + quote(role) + " TO " + quote(p.server.Admin)
}

// mayAdminister checks the right to change the members of role.
func (p *planner) mayAdminister(address Address, role string) bool {
	if p.roles[role].Superuser {
		return p.may(address, false, "SUPERUSER, which role %q has", role)
	}
	has := p.roles[role].Administered || p.admin().CreateRole && (p.server.Version < pg16 || p.created[p.roleAddress(role)])
	return p.may(address, has, "the ADMIN option on role %q", role)
}

func (p *planner) mayAlterRole(address Address) bool {
	return p.may(address, p.admin().CreateRole, "CREATEROLE") && p.mayAdminister(address, address.Name) &&
		p.may(address, p.server.Version >= pg16 || !p.roles[address.Name].Replication, "SUPERUSER, to alter a replication role")
}

// maySetAttribute checks the right to set or clear an attribute such as CREATEDB.
func (p *planner) maySetAttribute(address Address, attribute flag) bool {
	if !attribute.isPrivileged() {
		return true
	}
	if p.server.Version >= pg16 {
		return p.may(address, attribute.of(p.admin()), "%s", attribute.keyword)
	}
	return p.may(address, attribute.keyword == "CREATEDB" || attribute.keyword == "CREATEROLE", "SUPERUSER, to set %s", attribute.keyword)
}
