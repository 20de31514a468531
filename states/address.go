package states

// Type is a type of resource.
type Type string

// The types of resource.
const (
	TypeUser      Type = "user"
	TypeGroup     Type = "group"
	TypeDatabase  Type = "database"
	TypeSchema    Type = "schema"
	TypeExtension Type = "extension"
	TypeGrant     Type = "grant"
)

// Address names a resource. It is a struct because names may hold dots.
type Address struct {
	Type Type `json:"type"`
	// Database is set for schemas and extensions.
	Database string `json:"database,omitempty"`
	Name     string `json:"name"`
}

// String gives the form that users see, such as schema.billing.ledger.
func (a Address) String() string {
	if a.Database != "" {
		return string(a.Type) + "." + a.Database + "." + a.Name
	}
	return string(a.Type) + "." + a.Name
}
