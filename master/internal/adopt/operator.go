package adopt

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

const (
	operatorGroup    = "postgresql-operator.vyrodovalexey.github.com/"
	operatorPreamble = "Converted from the manifests of k8s-postgresql-operator. " + exactnessWarning
)

// manifests sorts the operator's resources by the instance that they are for.
type manifests struct {
	report form.Report
	// drafts are by postgresqlID, and instances are the IDs that have a Postgresql manifest.
	drafts    map[string]*draft
	instances map[string]bool
	skipped   *draft
}

// FromOperator converts the manifests of vyrodovalexey/k8s-postgresql-operator.
// If they are for several instances, each applies to the cluster named by its postgresqlID.
func FromOperator(files []File) ([]byte, error) {
	m := &manifests{drafts: map[string]*draft{}, instances: map[string]bool{}, skipped: newDraft()}
	var faults []error
	for _, file := range files {
		documents, err := pillar.ParseYAMLStream(file.Name, file.Data)
		faults = append(faults, err)
		for _, document := range documents {
			m.manifest(m.report.Root(document, ""))
		}
	}
	if err := errors.Join(append(faults, m.report.Err())...); err != nil {
		return nil, err
	}
	ids := m.chosen()
	if len(ids) == 0 {
		return nil, errors.New("the files hold no Postgresql, Database, User, Grant, RoleGroup or Schema of " + strings.TrimSuffix(operatorGroup, "/"))
	}
	m.drafts[ids[0]].Notes = append(m.drafts[ids[0]].Notes, m.skipped.Notes...)
	if len(ids) == 1 {
		return m.drafts[ids[0]].file("#!yaml", operatorPreamble)
	}
	out := head("#!jinja|yaml", operatorPreamble+" Each part is for the cluster that is named after its postgresqlID.")
	for _, id := range ids {
		body, err := m.drafts[id].body()
		if err != nil {
			return nil, fmt.Errorf("postgresqlID %q: %w", id, err)
		}
		out += fmt.Sprintf("\n{%% if grains['id'] == %s %%}\n%s{%% endif %%}\n", quoted(id), body)
	}
	return []byte(out), nil
}

// chosen leaves out, as the operator does, an ID that is not among the instances.
func (m *manifests) chosen() []string {
	var ids []string
	for _, id := range slices.Sorted(maps.Keys(m.drafts)) {
		if len(m.instances) > 0 && !m.instances[id] {
			m.skipped.Notes = append(m.skipped.Notes, fmt.Sprintf("the resources for postgresqlID %q are left out, because no Postgresql manifest has that ID.", id))
			continue
		}
		m.drafts[id].declareReferences()
		ids = append(ids, id)
	}
	return ids
}

func (m *manifests) manifest(v form.Value) {
	if v.Has("items") {
		for _, item := range v.At("items").Items() {
			m.manifest(item)
		}
		return
	}
	convert := map[string]func(*draft, form.Value, string){
		"User": (*draft).operatorUser, "RoleGroup": (*draft).operatorGroup, "Database": (*draft).operatorDatabase,
		"Schema": (*draft).operatorSchema, "Grant": (*draft).operatorGrant,
	}
	kind, spec := v.At("kind").Node.Text, v.At("spec")
	if !strings.HasPrefix(v.At("apiVersion").Node.Text, operatorGroup) || convert[kind] == nil && kind != "Postgresql" {
		m.skipped.notef(v, "this document is not one of the operator's, and is left out.")
		return
	}
	if kind == "Postgresql" {
		spec = spec.At("externalInstance")
	}
	id := required(spec, "postgresqlID", form.Value.Word)
	if m.drafts[id] == nil {
		m.drafts[id] = newDraft()
	}
	if kind == "Postgresql" {
		m.instances[id] = true
		m.drafts[id].notef(v, "instance %q needs an entry in fleet.yaml and an agent. Its address and its administrator are not used.", id)
		return
	}
	convert[kind](m.drafts[id], spec, id)
}

func required(spec form.Value, key string, read func(form.Value) string) string {
	if !spec.Has(key) {
		spec.Errorf("%q is missing, and the operator requires it", key)
		return ""
	}
	return read(spec.At(key))
}

func (d *draft) operatorUser(spec form.Value, id string) {
	name := required(spec, "username", compile.Identifier)
	d.read(spec, form.Fields{"username": ignore, "postgresqlID": ignore, "updatePassword": func(v form.Value) {
		if v.Bool() {
			d.notef(v, "updatePassword is not converted: the password of %q stays the one in Vault.", name)
		}
	}})
	if d.changeable(spec, name) {
		role := d.Desired.Roles[name]
		role.Login = true
		d.Desired.Roles[name], d.passwords[name] = role, vaultReference("secret/pdb/"+id+"/"+name, "password")
	}
}

// operatorGroup is exclusive, because the operator removes the members that it is not given.
func (d *draft) operatorGroup(spec form.Value, _ string) {
	name := required(spec, "groupRole", compile.Identifier)
	var members []string
	d.read(spec, form.Fields{"groupRole": ignore, "postgresqlID": ignore, "memberRoles": form.Into(&members, form.List(compile.Identifier))})
	if !d.changeable(spec, name) {
		return
	}
	role := d.Desired.Roles[name]
	if role.Members == nil {
		role.Members = map[string]states.Membership{}
	}
	if role.Exclusive = !strings.HasPrefix(name, "pg_"); !role.Exclusive {
		role.Ensure = states.Unmanaged
	}
	for _, member := range members {
		if d.changeable(spec.At("memberRoles"), member) {
			role.Members[member] = states.Membership{}
		}
	}
	d.Desired.Roles[name] = role
}

func (d *draft) operatorDatabase(spec form.Value, _ string) {
	d.inDatabase(required(spec, "database", compile.Identifier), func(database *states.Database) {
		database.Ensure, database.Owner = states.Present, required(spec, "owner", compile.Identifier)
		d.read(spec, form.Fields{
			"database": ignore, "owner": ignore, "postgresqlID": ignore,
			"deleteFromCRD": form.Into(&database.Deletable, form.Value.Bool),
			"dbTemplate":    form.Into(&database.Template, form.Value.Text),
			"schema": func(v form.Value) {
				if name := v.Text(); name != "" && name != "public" {
					database.Schemas[name] = states.Schema{Owner: database.Owner}
				}
			},
		})
	})
}

func (d *draft) operatorSchema(spec form.Value, _ string) {
	name, owner := required(spec, "schema", compile.Identifier), required(spec, "owner", compile.Identifier)
	d.read(spec, form.Fields{"schema": ignore, "owner": ignore, "postgresqlID": ignore})
	d.inDatabase("postgres", func(database *states.Database) { database.Schemas[name] = states.Schema{Owner: owner} })
	d.notef(spec, "schema %q is in database \"postgres\", where the operator creates every Schema.", name)
}
