package states

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states/hba"
)

// withHBA gives a server whose file is Patroni's list. A star stands for the marker.
func withHBA(lines ...string) Options {
	list := hba.ListOf(strings.ReplaceAll(strings.Join(append([]string{"local all all peer"}, lines...), "\n"), "*", hba.Marker))
	server := hba.Server{File: "/data/pg_hba.conf", Version: pg16, SSL: true, Text: secret.NewText(list.Text()), Rules: hba.Parse("/data/pg_hba.conf", list.Text(), pg16, nil)}
	return Options{HBA: &HBAState{Server: server, Shared: list, Accounts: []string{"postgres"}}}
}

func changed(o Options, change func(*Options)) Options {
	change(&o)
	return o
}

func TestConnectsFromIsPlannedAsLines(t *testing.T) {
	const (
		net, tail   = "connects_from: [{address: 10.0.0.0/8, method: scram-sha-256, tls: true}]", " 10.0.0.0/8 scram-sha-256"
		app, bare   = "roles: {app: {login: true, " + net + "}}", "roles: {app: {login: true}}"
		renamed     = "roles: {shop: {login: true, renamed_from: app, " + net + "}}"
		line        = "hostssl all app" + tail
		add, remove = "-- pg_hba: add ", "-- pg_hba: remove "
	)
	user := []fixture{hasUser("app")}
	manual := func(o *Options) { o.HBA.Manual = "no Patroni" }
	runPlans(t, map[string]planCase{
		"a line comes first":     {desired: app, options: withHBA("host all all all reject"), sql: []string{add + line, `CREATE ROLE "app" LOGIN`}},
		"nothing to do":          {catalog: user, desired: app, options: withHBA(line + "*")},
		"the old line goes last": {catalog: user, desired: app, options: withHBA("hostssl all app 10.0.0.0/8 cert*"), sql: []string{add + line, remove + "hostssl all app 10.0.0.0/8 cert"}},
		"replication": {
			catalog: []fixture{hasRole(roleRow{Name: "app", Login: true, Replication: true})}, desired: "roles: {app: {login: true, replication: true, " + net + "}}",
			options: withHBA(line + "*"), sql: []string{add + "hostssl replication app" + tail},
		},
		"replication through a group": {
			catalog: []fixture{hasRole(roleRow{Name: "app", Login: true, Replication: true}), hasGroup("g"), hasMember("g", "app")},
			desired: "roles: {app: {login: true, replication: true, member_of: {g: {}}}, g: {" + net + "}}",
			options: withHBA("hostssl all +g" + tail + "*"), sql: []string{add + "hostssl replication +g" + tail},
		},
		"certificates that the server cannot check": {
			catalog: user, desired: strings.Replace(app, "scram-sha-256", "cert", 1), options: changed(withHBA(line+"*"), func(o *Options) { o.HBA.Server.NoCA = true }),
			problems: []string{
				"user.app: pg_hba: `" + line + "` stays until the role has its new lines",
				"user.app: pg_hba: no client can use `hostssl all app 10.0.0.0/8 cert`, because ssl_ca_file is not set; set it, or declare another method",
			},
		},
		"disabled": {catalog: []fixture{hasGroup("app")}, desired: "roles: {app: {login: true, ensure: disabled, " + net + "}}", options: withHBA(line + "*"), sql: []string{remove + line}},
		"a rename": {
			catalog: user, before: app, desired: renamed, options: withHBA(line + "*"),
			sql: []string{add + "hostssl all shop" + tail, `ALTER ROLE "app" RENAME TO "shop"`, remove + line},
		},
		"additive": {
			catalog: user, desired: bare, options: changed(withHBA(line+"*"), func(o *Options) { o.Mode = Additive }),
			warning: "user.app: additive mode does not remove the pg_hba line `" + line + "`",
		},
		"a hold": {
			catalog: user, desired: app, held: []Address{{Type: TypeUser, Name: "app"}},
			options: changed(withHBA("host all app ::1/128 md5*"), func(o *Options) {
				o.Orders.Holds = []Hold{{Address: Address{Type: TypeUser, Name: "app"}, Until: minute(20)}}
			}),
		},
		"an earlier reject": {
			catalog: user, desired: app, options: withHBA("host all all 10.9.0.0/16 reject", line+"*"),
			problems: []string{"user.app: pg_hba: pg_hba.conf:2, `host all all 10.9.0.0/16 reject`, decides for clients of `" + line + "`; change or remove that line"},
		},
		"an earlier trust": {
			catalog: user, desired: app, options: withHBA("host all all all trust", line+"*"),
			problems: []string{"user.app: pg_hba: pg_hba.conf:2, `host all all all trust`, decides for clients of `" + line + "`; change or remove that line"},
		},
		"md5 does SCRAM": {catalog: user, desired: app, options: withHBA("host all all 0.0.0.0/0 md5", line+"*")},
		"a host name":    {catalog: user, desired: app, options: withHBA("host all all a.example.org reject", line+"*"), warning: "user.app: pg_hba: pg_hba.conf:2, `host all all a.example.org reject`, may decide for clients of `" + line + "`; change or remove that line"},
		"ssl is off": {
			catalog: user, desired: app, options: changed(withHBA(line+"*"), func(o *Options) { o.HBA.Server.SSL = false }),
			problems: []string{"user.app: pg_hba: no client can use `" + line + "`, because ssl is off; turn it on, or declare `tls: false`"},
		},
		"a list that does not load": {
			catalog: user, desired: app,
			options:  changed(withHBA("nonsense"), func(o *Options) { o.HBA.Server.Invalid = hba.Rules{{File: "/data/pg_hba.conf", Line: 2, Fault: "bad"}} }),
			problems: []string{"database.postgres: pg_hba: /data/pg_hba.conf:2 is invalid (bad), so the server runs with older rules"},
		},
		"an account of Patroni in the group": {
			catalog: []fixture{hasGroup("ops"), hasMember("ops", "postgres")}, desired: "roles: {ops: {" + net + "}}", options: withHBA(),
			problems: []string{"group.ops: pg_hba: `hostssl all +ops" + tail + "` is left as it is, because it would change how \"postgres\" connects; take that role out of the group"},
		},
		"by hand": {
			catalog: user, desired: app, options: changed(withHBA("hostssl all app 10.0.0.0/9 scram-sha-256"), manual),
			problems: []string{"user.app: pg_hba: add the line `" + line + "` by hand, because no Patroni"},
		},
		"done by hand": {catalog: user, desired: app, options: changed(withHBA("host all app 10.0.0.0/9 md5", "hostssl all all 10.128.0.0/9 scram-sha-256"), manual)},
	})
}

func TestALoginHasTheLinesOfItsUser(t *testing.T) {
	desired := parse(t, "roles: {app: {login: true, overlap: true, connects_from: [{address: '::1/128', method: md5}]}}")
	for _, login := range Logins("app") {
		desired.Roles[login] = desired.Roles["app"].AsLogin("app")
	}
	if lines := desired.HBALines(); len(lines) != 3 || lines[2].String() != "host all app_b ::1/128 md5" {
		t.Errorf("the lines are %v", lines)
	}
}

func TestOnlyADeclaredLineCountsForTheBrake(t *testing.T) {
	for declared, brakes := range map[string]bool{"host all app ::1/128 md5": true, "": false} {
		options := withHBA("host all app ::1/128 md5*")
		options.Memory.HBA.Declared = []string{declared}
		script, err := Prepare(parse(t, "roles: {app: {login: true}}"), snapshotOf(hasUser("app")), options)
		if err != nil || len(script.HBA.Remove) != 1 || (script.Plan.Brake != "") != brakes {
			t.Errorf("after %q: %+v, %v", declared, script.Plan, err)
		}
	}
}

func TestARenameWaitsForItsLine(t *testing.T) {
	desired := parse(t, "roles: {shop: {login: true, renamed_from: app, connects_from: [{address: '::1/128', method: md5}]}}")
	for line, waits := range map[string]bool{"host all app ::1/128 md5": true, "host all app,shop ::1/128 md5": false} {
		options := withHBA(line)
		options.HBA.Manual = "no Patroni"
		if script, err := Prepare(desired, snapshotOf(hasUser("app")), options); err != nil || (len(script.HBA.Renames) > 0) != waits {
			t.Errorf("with %q: %+v, %v", line, script.HBA, err)
		}
	}
}

func TestAnImportKeepsMarkedLines(t *testing.T) {
	options := withHBA("host all app ::1/128 md5*", "hostssl all +ops 10.0.0.0/8 cert*", "host all idle ::1/128 md5*")
	snapshot := snapshotOf(hasUser("app"), hasGroup("ops"), hasGroup("idle"))
	description, err := Describe(snapshot, options.HBA.Shared.Marked()...)
	if err != nil {
		t.Fatal(err)
	}
	if script, err := Prepare(description.Desired, snapshot, options); err != nil || len(script.Plan.Steps)+len(script.Plan.Problems) > 0 {
		t.Errorf("the plan is %+v, %v", script.Plan, err)
	}
}
