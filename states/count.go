package states

// Types lists every type of resource.
func Types() []Type {
	return []Type{TypeUser, TypeGroup, TypeDatabase, TypeSchema, TypeExtension, TypeGrant}
}

// Count says how many resources of a type are declared, and not as absent.
func (d Desired) Count(of Type) (count int) {
	switch of {
	case TypeUser, TypeGroup:
		return countOf(d.Roles, func(r Role) bool { return r.Ensure != Absent && r.Login == (of == TypeUser) })
	case TypeDatabase:
		return countOf(d.Databases, func(db Database) bool { return db.Ensure != Absent })
	case TypeGrant:
		return len(d.Grants)
	}
	for _, db := range d.Databases {
		count += countOf(db.Schemas, func(s Schema) bool { return of == TypeSchema && s.Ensure != Absent })
		count += countOf(db.Extensions, func(e Extension) bool { return of == TypeExtension && e.Ensure != Absent })
	}
	return count
}

func countOf[Resource any](resources map[string]Resource, counts func(Resource) bool) (count int) {
	for _, resource := range resources {
		if counts(resource) {
			count++
		}
	}
	return count
}
