package adopt

import (
	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

// eachNamed is form.Each that also takes a list, as older versions of the formula do for
// extensions. An item is a name, or a map from names to their options.
func eachNamed(noun string, read func(form.Value)) func(form.Value) {
	return func(v form.Value) {
		if v.Node.Kind != pillar.List {
			form.Each(noun, read)(v)
			return
		}
		for _, item := range v.Items() {
			if item.Node.Kind == pillar.Map {
				form.Each(noun, read)(item)
			} else if item.Key = compile.Identifier(item); item.Key != "" {
				item.Node = &pillar.Node{}
				read(item.As(noun))
			}
		}
	}
}

// formulaDB converts the key db, the one database and its owner that the first versions
// of the formula made. The defaults, the encoding and the locale are those of its states.
func (d *draft) formulaDB(v form.Value) {
	const locale = "en_US.UTF8"
	name, user, role := "mydb", "myuser", states.Role{Login: true}
	d.read(v, form.Fields{
		"name": form.Into(&name, compile.Identifier), "user": form.Into(&user, compile.Identifier),
		"createdb": unlessDefault(&role.CreateDB, false), "password": ignore,
	})
	if d.changeable(v, user) {
		d.Desired.Roles[user] = role
		if password := v.At("password"); v.Has("password") && !password.Empty() {
			d.passwords[user] = d.formulaPassword(password, user)
		}
	}
	d.inDatabase(name, func(database *states.Database) {
		database.Ensure, database.Owner, database.Template = states.Present, user, "template0"
		database.Encoding, database.LCCollate, database.LCCtype = "UTF8", locale, locale
	})
}
