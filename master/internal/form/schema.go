package form

import (
	"encoding/json"
)

// Type is a type of JSON Schema.
type Type string

const (
	typeObject  Type = "object"
	typeArray   Type = "array"
	typeString  Type = "string"
	typeNumber  Type = "number"
	typeInteger Type = "integer"
	typeBoolean Type = "boolean"
	typeNull    Type = "null"
)

// Schema is the part of JSON Schema draft-07 that Describe needs. The zero value takes anything.
type Schema struct {
	Draft string `json:"$schema,omitempty"`
	Title string `json:"title,omitempty"`
	Type  []Type `json:"type,omitempty"`

	Properties           map[string]*Schema `json:"properties,omitempty"`
	PatternProperties    map[string]*Schema `json:"patternProperties,omitempty"`
	AdditionalProperties *Schema            `json:"additionalProperties,omitempty"`
	PropertyNames        *Schema            `json:"propertyNames,omitempty"`
	Required             []string           `json:"required,omitempty"`
	MinProperties        int                `json:"minProperties,omitempty"`

	Items    *Schema `json:"items,omitempty"`
	MaxItems *int    `json:"maxItems,omitempty"`

	Enum    []string `json:"enum,omitempty"`
	Pattern string   `json:"pattern,omitempty"`
	// PatternError is what yaml-language-server shows instead of the pattern. Other validators ignore it.
	PatternError string `json:"patternErrorMessage,omitempty"`
	Minimum      *int   `json:"minimum,omitempty"`
	Maximum      *int   `json:"maximum,omitempty"`
	Const        *bool  `json:"const,omitempty"`

	AnyOf []*Schema `json:"anyOf,omitempty"`
	Not   *Schema   `json:"not,omitempty"`
	If    *Schema   `json:"if,omitempty"`
	Then  *Schema   `json:"then,omitempty"`

	never bool
}

// Never returns the schema that takes nothing.
func Never() *Schema { return &Schema{never: true} }

// MarshalJSON writes Never as false, for which editors have a clear message.
func (s *Schema) MarshalJSON() ([]byte, error) {
	if s.never {
		return []byte("false"), nil
	}
	type fields Schema
	return json.Marshal((*fields)(s))
}

// File returns the schema as the text of a file of its own.
func (s *Schema) File(title string) ([]byte, error) {
	root := *s
	root.Draft, root.Title = "http://json-schema.org/draft-07/schema#", title
	text, err := json.MarshalIndent(&root, "", "  ")
	return append(text, '\n'), err
}
