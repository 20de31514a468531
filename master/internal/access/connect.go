package access

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states/hba"
)

// CanConnect says what one node would do with a connection. A user with overlap is answered for its two logins, and for itself
// while it can still log in.
func CanConnect(node protocol.Logins, request protocol.CanConnectRequest) (attempts []protocol.Attempt) {
	if _, exists := node.Roles[request.User]; !exists {
		return []protocol.Attempt{{Login: request.User, Verdict: hba.Refused, Reasons: []string{fmt.Sprintf("there is no role %q", request.User)}}}
	}
	anyOpen := slices.ContainsFunc(slices.Collect(maps.Values(node.Roles)), func(role protocol.LoginRole) bool { return role.Login })
	for _, name := range slices.Sorted(maps.Keys(node.Roles)) {
		role := node.Roles[name]
		if name == request.User && len(node.Roles) > 1 && !role.Login {
			continue
		}
		idle := !role.Login && anyOpen
		if idle {
			role.Login, role.Password = true, string(hba.SCRAM)
		}
		attempt := tryLogin(node, name, role, request)
		if idle {
			attempt.Notes = append(attempt.Notes, "it is idle; this is the answer for when a rotation opens it")
		}
		attempts = append(attempts, attempt)
	}
	return attempts
}

func tryLogin(node protocol.Logins, name string, role protocol.LoginRole, request protocol.CanConnectRequest) protocol.Attempt {
	attempt := protocol.Attempt{Login: name, Verdict: hba.Admitted}
	route := hba.Route{Database: request.Database, From: request.From, TLS: request.From.IsValid() && !request.NoTLS}
	if route.TLS && !node.HBA.SSL {
		route.TLS, attempt.Notes = false, []string{"the server has ssl off, so this is the answer without TLS"}
	}
	var refusals []string
	doubt := node.HBA.Doubt()
	if doubt == "" {
		decision := node.HBA.Rules.Decide(node.Login(name), route, node.HBA.Interfaces)
		attempt.HBALine = protocol.HBALineOf(decision.Rule)
		switch {
		case decision.Rule == nil:
			refusals = []string{"no line of " + node.HBA.File + " matches"}
		case decision.Verdict == hba.Refused:
			refusals = []string{"the line rejects it"}
		case decision.Verdict == hba.Unknown:
			doubt = "only the server can tell whether the line matches"
		case decision.Rule.NeedsCertificate() && node.HBA.NoCA:
			refusals = []string{"the line asks for a client certificate, and ssl_ca_file is not set"}
		case decision.Rule.Method.TakesPassword() && role.Password == "" && !role.Expired:
			doubt = "the administrator cannot tell whether the role has a password"
		case decision.Rule.Method.TakesPassword():
			refusals = passwordRefusals(role, decision.Rule.Method)
		}
	}
	if attempt.Reasons = slices.Concat(refusals, catalogRefusals(node, role, request.Database)); len(attempt.Reasons) > 0 {
		attempt.Verdict = hba.Refused
	} else if doubt != "" {
		attempt.Verdict, attempt.Reasons = hba.Unknown, []string{doubt}
	}
	return attempt
}

func passwordRefusals(role protocol.LoginRole, method hba.Method) []string {
	switch {
	case role.Password == "none":
		return []string{"the role has no password"}
	case role.Expired:
		return []string{"the password has expired (VALID UNTIL)"}
	case role.Password == "md5" && method == hba.SCRAM:
		return []string{"the password is stored as an md5 hash, which scram-sha-256 cannot check; set it again"}
	}
	return nil
}

// catalogRefusals hold whatever the method is.
func catalogRefusals(node protocol.Logins, role protocol.LoginRole, name string) (refusals []string) {
	if !role.Login {
		refusals = append(refusals, "the role has NOLOGIN")
	}
	if role.Full() && !role.Superuser {
		refusals = append(refusals, fmt.Sprintf("the role's connection limit of %d is reached", role.Limit))
	}
	switch database, exists := node.Databases[name]; {
	case !exists:
		refusals = append(refusals, fmt.Sprintf("there is no database %q", name))
	case database.Closed:
		refusals = append(refusals, fmt.Sprintf("database %q allows no connections", name))
	case !slices.Contains(role.Connect, name):
		refusals = append(refusals, fmt.Sprintf("the role has no CONNECT on database %q", name))
	case database.Full() && !role.Superuser:
		refusals = append(refusals, fmt.Sprintf("the database's connection limit of %d is reached", database.Limit))
	}
	return refusals
}

// addConnectsFrom tells, for each path, from where its login can come to the database. An empty one stands for any.
func addConnectsFrom(paths []protocol.Path, catalog protocol.Catalog, database string) {
	server := cmp.Or(catalog.HBA, &hba.Server{Unread: "the agent is too old to read pg_hba; upgrade it"})
	scope := hba.Scope{Databases: []string{database}}
	if database == "" {
		scope.Databases = catalog.OpenDatabases
	}
	groups := newClosure(catalog.Roles, func(protocol.CatalogMembership) bool { return true })
	groups.reached = map[string]map[string]bool{}
	for i, path := range paths {
		if i > 0 && paths[i-1].Role == path.Role {
			paths[i].ConnectsFrom = paths[i-1].ConnectsFrom
		} else if catalog.Roles[path.Role].Login {
			paths[i].ConnectsFrom = connectsFrom(*server, hba.Login{Name: path.Role, Groups: groups.of(path.Role)}, scope)
		}
	}
}

func connectsFrom(server hba.Server, login hba.Login, scope hba.Scope) *protocol.ConnectsFrom {
	from := &protocol.ConnectsFrom{Lines: []protocol.HBALine{}, Unknown: server.Doubt()}
	if from.Unknown != "" {
		return from
	}
	for _, decision := range server.Deciding(login, scope) {
		from.Lines = append(from.Lines, protocol.HBALineOf(decision.Rule))
		if decision.Verdict == hba.Unknown && from.Unknown == "" {
			from.Unknown = "only the server can tell whether " + decision.Rule.Place() + " matches, so later lines may admit it too"
		}
	}
	return from
}
