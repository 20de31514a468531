package compile

import (
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/states/hba"
)

const connectsFromKey = "connects_from"

// connectsFrom sorts the entries, because their order in the pillar has no meaning.
func (c *compiler) connectsFrom(v form.Value) (sources []hba.Source) {
	if v.Empty() {
		v.Errorf("the list is empty, which would not keep anyone out; name an address, remove the key, or use `ensure: disabled`")
	}
	for _, item := range v.Items() {
		faults := c.report.Faults()
		source := readSource(item)
		if c.report.Faults() > faults {
			continue
		}
		i := slices.IndexFunc(sources, func(other hba.Source) bool { return other.Compare(source) == 0 })
		switch err := source.Check(); {
		case err != nil:
			item.Errorf("%v", err)
		case i < 0:
			sources = append(sources, source)
		case sources[i] != source:
			item.Errorf("%s is also listed with the method %s, and PostgreSQL tries only one; keep one of them", source.Address, sources[i].Method)
		}
	}
	slices.SortFunc(sources, hba.Source.Compare)
	return sources
}

func readSource(v form.Value) hba.Source {
	source := hba.Source{Method: hba.SCRAM, TLS: true}
	if v.Node.Kind != pillar.Map {
		source.Address = network(v)
		return source
	}
	v.Read(form.Fields{
		"address": form.Into(&source.Address, network),
		"method":  form.Into(&source.Method, method),
		"tls":     form.Into(&source.TLS, form.Value.Bool),
	})
	if !v.Has("address") {
		v.Errorf("this entry needs an address, as in {address: 10.1.0.0/16, method: cert}")
	}
	return source
}

func network(v form.Value) string {
	text := v.Word()
	address, err := hba.Network(text)
	if err != nil && text != "" {
		v.Errorf("%v", err)
	}
	return address
}

func method(v form.Value) hba.Method {
	switch v.Node.Text {
	case "trust", "ident":
		v.Errorf("%s lets a client in without proof of who it is; use scram-sha-256 or cert", v.Node.Text)
	case "reject":
		v.Errorf("connects_from only admits clients; remove the entry, or write the reject line in pg_hba yourself")
	case "ldap", "radius", "oauth":
		v.Errorf("%s needs options, which connects_from does not take; write this line in pg_hba yourself", v.Node.Text)
	default:
		return form.Keyword("method", hba.DeclarableMethods()...)(v)
	}
	return ""
}

func checkConnectsFrom(v form.Value, role states.Role) {
	if err := hba.CheckName(v.Key); err != nil && len(role.ConnectsFrom) > 0 {
		v.At(connectsFromKey).Errorf("%v", err)
	}
}
