// Package schematest validates YAML against a generated JSON Schema, for tests.
package schematest

import (
	"bytes"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
)

// Validator returns a function that validates a YAML document. It panics if the schema is not valid draft-07.
func Validator(schema *form.Schema) func(text string) error {
	const url = "urn:schema"
	compiler := jsonschema.NewCompiler()
	document, err := decode(schema.File("test"))
	if err == nil {
		err = compiler.AddResource(url, document)
	}
	if err != nil {
		panic(err)
	}
	compiled := compiler.MustCompile(url)
	return func(text string) error {
		root, err := pillar.ParseYAML("test.yaml", []byte(text))
		if err != nil {
			return err
		}
		value, err := decode(root.MarshalJSON())
		if err != nil {
			return err
		}
		return compiled.Validate(value)
	}
}

func decode(text []byte, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(text))
}
